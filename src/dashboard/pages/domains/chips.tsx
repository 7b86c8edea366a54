// The filter's terms, each of which can be negated or removed, and the form that adds one.
import { printable } from "../../../client/format.ts";
import { Icon } from "../../components/icons.tsx";
import { Dialog, DialogButton } from "../../forms/dialog.tsx";
import { CheckField, SelectField, TextField, useFields } from "../../forms/fields.tsx";
import { Form } from "../../forms/form.tsx";
import { go, hrefWith } from "../../location.ts";
import { useSession } from "../../session.ts";
import { filtersOf, parseTerm, spellTerm, type Term, withTerms } from "./filter.ts";
import { dimensionsOf, labelOf, nameOf } from "./keys.tsx";
import type { Scope } from "./scope.ts";

function wordsOf({ dimension, value, isExact, isNegated }: Term) {
  const verbs = !isExact && value.includes("*") ? ["matches", "does not match"] : ["is", "is not"];
  const text = isExact ? labelOf(dimension, value) : printable(value) || "missing";
  return { name: nameOf(dimension), verb: verbs[Number(isNegated)], text };
}

function Chip({ scope: { query, terms }, term }: { scope: Scope; term: Term }) {
  const { name, verb, text } = wordsOf(term);
  const hrefReplacing = (...others: Term[]) =>
    hrefWith(
      withTerms(
        query,
        terms.flatMap((each) => (each === term ? others : each)),
      ),
    );
  return (
    <li class={term.isNegated ? "chip bad" : "chip main"}>
      {name}
      <a href={hrefReplacing({ ...term, isNegated: !term.isNegated })} aria-label={`Negate ${name} ${verb} ${text}`}>
        {verb}
      </a>
      <b title={text}>{text}</b>
      <a href={hrefReplacing()} aria-label={`Remove ${name} ${verb} ${text}`}>
        <Icon name="close" />
      </a>
    </li>
  );
}

function FilterForm({ scope, onClose }: { scope: Scope; onClose(): void }) {
  const { client } = useSession();
  const { values, bind } = useFields({ dimension: "path", text: "", isNegated: false });
  async function add() {
    const typed = parseTerm(values.dimension, values.text.trim());
    const terms = [...scope.terms, { ...typed, isNegated: typed.isNegated || values.isNegated }];
    // The service says what is wrong with a value. A minute without rows costs it little.
    const query = { from: "1970-01-01T00:00:00Z", to: "1970-01-01T00:01:00Z" };
    await client.call("GET /v1/domains/{domain}/summary", { ...scope.input, query, filters: filtersOf(terms) });
    onClose();
    go(withTerms(scope.query, terms));
  }
  const options = Object.fromEntries(dimensionsOf(scope).map((dimension) => [dimension, nameOf(dimension)]));
  return (
    <Dialog title="Add a filter" onClose={onClose}>
      <Form submit="Filter" onSubmit={add} onCancel={onClose}>
        <SelectField label="Dimension" options={options} {...bind("dimension")} />
        <TextField
          label="Value"
          hint="Such as /api/*, 5xx, DE or 192.0.2.0/28. Leave it empty for requests that have none."
          {...bind("text")}
        />
        <CheckField label="Anything but this" {...bind("isNegated")} />
      </Form>
    </Dialog>
  );
}

export function Chips({ scope }: { scope: Scope }) {
  const { query, terms } = scope;
  return (
    <section class={terms.length > 0 ? "chips filtered" : "chips"} aria-label="Filter">
      <ul>
        {terms.map((term) => (
          <Chip key={spellTerm({ ...term, isNegated: false })} scope={scope} term={term} />
        ))}
      </ul>
      <DialogButton label="Add a filter" kind="small">
        {(close) => <FilterForm scope={scope} onClose={close} />}
      </DialogButton>
      {terms.length > 1 && (
        <a class="more" href={hrefWith(withTerms(query, []))}>
          Remove all
        </a>
      )}
      {terms.length === 0 && <span class="note">Or choose any key, status or column below.</span>}
    </section>
  );
}
