import { KeyedMutex } from "../../../platform/objects/keyed-mutex.ts";
import type { Answer, Extent, Question } from "../questions/plans.ts";
import { isPattern, type Selection } from "../selection.ts";
import type { SlotRange } from "../slots.ts";

/** Each question of a pass holds its own sums in memory. */
const QUESTIONS_AT_ONCE = 3;
/** A page sends its questions together, and one about many domains takes far longer than they take to arrive. */
const GATHER_MS = 10;

export interface Asked {
  range: SlotRange;
  selection: Selection;
  others: Extent | undefined;
}

interface Batch {
  questions: Question[];
  answers: Promise<Answer[]>;
}

/**
 * One customer's questions wait for each other here, and so take turns with other customers' in a group's queue. Those
 * that wait with the same domains, span and filter are answered in one pass, since reading the rows is most of the work.
 */
export class QuestionQueue {
  readonly #mutex = new KeyedMutex();
  /** The batches that have not begun. */
  readonly #waiting = new Map<string, Batch>();

  constructor(private readonly answerAll: (asked: Asked, questions: Question[]) => Promise<Answer[]>) {}

  async answer(asked: Asked, question: Question, shares = question.kind !== "records"): Promise<Answer> {
    const key = shares ? JSON.stringify([asked, question.span, question.filter]) : crypto.randomUUID();
    const waiting = this.#waiting.get(key);
    const { questions, answers } =
      waiting && waiting.questions.length < QUESTIONS_AT_ONCE ? waiting : this.#enqueue(key, asked, question);
    const at = questions.push(question) - 1;
    try {
      return (await answers)[at];
    } catch (error) {
      // The fault may be another question's, or they may read too much only together.
      if (questions.length > 1) return this.answer(asked, question, false);
      throw error;
    }
  }

  #enqueue(key: string, asked: Asked, { filter }: Question): Batch {
    const { patterns } = asked.selection;
    const questions: Question[] = [];
    const close = () => this.#waiting.get(key)?.questions === questions && this.#waiting.delete(key);
    const answers = this.#mutex.run(`the domains ${patterns.slice(0, 3)}`, async () => {
      if (patterns.some(isPattern)) await scheduler.wait(GATHER_MS);
      else if (filter.length > 0) await scheduler.wait(0);
      close();
      return this.answerAll(asked, questions);
    });
    const batch = { questions, answers: answers.finally(close) };
    this.#waiting.set(key, batch);
    return batch;
  }
}
