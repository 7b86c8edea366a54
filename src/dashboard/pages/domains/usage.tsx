// What each domain used in a month, for billing.
import { formatBitRate, formatBytes, formatCount, plural } from "../../../client/format.ts";
import type { Client } from "../../../client/index.ts";
import { MAX_SCRAPED_DOMAINS } from "../../../platform/limits/metrics.ts";
import { Card, Notice, Numbers, Table, When } from "../../components/blocks.tsx";
import { saveCsv } from "../../download.ts";
import { Button, Refusal, useAction } from "../../forms/action.tsx";
import { go, hrefWith, useDefaultsInAddress } from "../../location.ts";
import { useLoad, useSession } from "../../session.ts";
import { formatMonth, todayIn } from "../../time.ts";
import { isPattern } from "./scope.ts";

const MONTHS_KEPT = 13;
const MOST_ROWS = 100;
/** The usage of more domains than this is too slow to wait for, so the page reads only that of the busiest. */
const MOST_READ = 10_000;
const BUSIEST = 20;

interface Question {
  domain: string;
  month: string;
  timeZone: string;
}

async function readUsage(client: Client, question: Question) {
  const suffix = question.domain.slice(1);
  const list = isPattern(question.domain)
    ? await client.call("GET /v1/domains", { query: { q: suffix, limit: BUSIEST } })
    : { total: 1, domains: [] };
  const isPartial = list.total > MOST_READ;
  const asked = isPartial
    ? list.domains.map(({ name }) => name).filter((name) => name.endsWith(suffix))
    : [question.domain];
  const replies = await Promise.all(
    asked.map((domain) => client.call("GET /v1/usage", { query: { ...question, domain } })),
  );
  const lines = replies.flatMap((reply) => (reply instanceof Response ? [] : reply.domains));
  return { lines: lines.sort((a, b) => b.bytes - a.bytes), isPartial, total: list.total };
}

/** One reply holds only so many domains, and the shards are not quite even. */
async function downloadCsv(client: Client, question: Question, domains: number): Promise<void> {
  const shards = Math.max(1, Math.ceil((2 * domains) / MAX_SCRAPED_DOMAINS));
  const parts: string[] = [];
  for (let shard = 1; shard <= shards; shard++) {
    const query = { ...question, format: "csv", shard: `${shard}/${shards}` } as const;
    const text = await ((await client.call("GET /v1/usage", { query })) as Response).text();
    parts.push(shard === 1 ? text : text.slice(text.indexOf("\n") + 1));
  }
  saveCsv(`usage-${question.month}.csv`, parts);
}

function Lines({ lines, isPartial, total }: Awaited<ReturnType<typeof readUsage>>) {
  const sum = (field: "requests" | "bytes") => lines.reduce((all, line) => all + line[field], 0);
  return (
    <>
      {isPartial && (
        <Notice tone="quiet">
          Of {plural(total, "domain")}, this shows the {BUSIEST} with most requests in all time. The CSV has them all.
        </Notice>
      )}
      {lines.length === 0 ? (
        <p>There were no requests in this month.</p>
      ) : (
        <Table columns={["Domain", ">Requests", ">Bytes sent", ">Bandwidth, p95"]}>
          {lines.length > 1 && !isPartial && (
            <tr class="total">
              <th scope="row">{plural(lines.length, "domain")}</th>
              <Numbers cells={[formatCount(sum("requests")), formatBytes(sum("bytes")), ""]} />
            </tr>
          )}
          {lines.slice(0, MOST_ROWS).map(({ name, requests, bytes, p95BitsPerSecond, approximate }) => (
            <tr key={name}>
              <th scope="row" class="keyed">
                <a href={hrefWith({ domain: name, view: undefined, month: undefined })}>{name}</a>
              </th>
              <Numbers
                cells={[
                  ...[formatCount(requests), formatBytes(bytes)].map((text) => (approximate ? `~${text}` : text)),
                  p95BitsPerSecond === null ? "–" : formatBitRate(p95BitsPerSecond),
                ]}
              />
            </tr>
          ))}
        </Table>
      )}
      {lines.length > MOST_ROWS && (
        <p class="note">The CSV has the other {plural(lines.length - MOST_ROWS, "domain")}.</p>
      )}
    </>
  );
}

export function Usage({ domain, zone, month: asked }: { domain: string; zone: string; month?: string }) {
  const { client } = useSession();
  const [year, number] = todayIn(zone).split("-").map(Number);
  const months = Array.from({ length: MONTHS_KEPT }, (_, ago) =>
    new Date(Date.UTC(year, number - 1 - ago)).toISOString().slice(0, 7),
  );
  const question = { domain, month: asked ?? months[0], timeZone: zone };
  useDefaultsInAddress({ month: months[0] });
  const loaded = useLoad((client) => readUsage(client, question), [question]);
  const { run, isWorking, refusal } = useAction();
  const controls = (
    <div class="controls">
      <select
        aria-label="Month"
        value={question.month}
        onChange={({ currentTarget }) => go({ month: currentTarget.value })}
      >
        {!months.includes(question.month) && <option>{question.month}</option>}
        {months.map((month) => (
          <option key={month} value={month}>
            {formatMonth(month)}
          </option>
        ))}
      </select>
      <Button
        label="Download CSV"
        isWorking={isWorking}
        onClick={() => run(() => downloadCsv(client, question, loaded.data?.total ?? 1))}
      />
    </div>
  );
  return (
    <Card
      title="Usage"
      note={`All requests of the month in ${zone}, whatever the filter. The bandwidth is final once the month is over.`}
      aside={controls}
    >
      <Refusal message={refusal} />
      <When loaded={loaded}>{(usage) => <Lines {...usage} />}</When>
    </Card>
  );
}
