// A domain's traffic: every figure and card for one span and one filter.
import type { Client } from "../../../client/index.ts";
import { HOURS_KEPT, MINUTES_KEPT } from "../../../platform/limits/metrics.ts";
import { HOUR_MS, MINUTE_MS } from "../../../platform/units.ts";
import { Notice, When } from "../../components/blocks.tsx";
import { Lazy } from "../../components/lazy.tsx";
import { hrefWith, useDefaultsInAddress } from "../../location.ts";
import { useLoad } from "../../session.ts";
import { Changes } from "./changes.tsx";
import { layoutOf, RequestsChart, SmallCharts } from "./charts.tsx";
import { Chips } from "./chips.tsx";
import { parseTerm, withTerms } from "./filter.ts";
import { Records } from "./records.tsx";
import type { Scope, Summary } from "./scope.ts";
import { formatSpan, SpanControls } from "./span-controls.tsx";
import { Stats } from "./stats.tsx";
import { TopLists } from "./top-lists.tsx";

const OVERVIEW_ID = "overview";

/** A filtered series is made from rows, so it can be finer than the buckets that the service would go by. */
function stepOf({ span, terms }: Scope): "1m" | "1h" | undefined {
  const lengthMs = Date.parse(span.to ?? "") - Date.parse(span.from ?? "");
  if (terms.length === 0) return undefined;
  return lengthMs <= MINUTES_KEPT * MINUTE_MS ? "1m" : lengthMs <= HOURS_KEPT * HOUR_MS ? "1h" : undefined;
}

async function readTraffic(client: Client, scope: Scope) {
  const { input, span } = scope;
  const query = { ...input.query, step: stepOf(scope) };
  const series = await client.call("GET /v1/domains/{domain}/series", { ...input, query });
  // A series covers whole steps, so only then is its total that of the span.
  const fits = (["from", "to"] as const).every(
    (edge) => Date.parse(series[edge] ?? "") === Date.parse(span[edge] ?? ""),
  );
  const summary: Summary = fits
    ? { ...series.total, from: series.from, to: series.to }
    : await client.call("GET /v1/domains/{domain}/summary", input);
  const isWidened =
    Date.parse(span.from ?? "") - Date.parse(summary.from ?? "") >= MINUTE_MS ||
    Date.parse(summary.to ?? "") - Date.parse(span.to ?? "") >= MINUTE_MS;
  return { summary, series, isWidened };
}

/** The span that the figures really cover. */
function Coverage({ scope: { zone, isMovedBack }, summary }: { scope: Scope; summary?: Summary }) {
  const span = summary?.from && summary.to && `${formatSpan(summary.from, summary.to, zone)} ${zone}`;
  return <p class="note coverage">{span && (isMovedBack ? `${span}, up to the newest record` : span)}</p>;
}

export function Traffic({ scope }: { scope: Scope }) {
  const { query, whole, terms } = scope;
  useDefaultsInAddress({ window: scope.window });
  const loaded = useLoad((client) => readTraffic(client, scope), scope.key);
  const charts = loaded.data && { summary: loaded.data.summary, layout: layoutOf(scope, loaded.data.series) };
  // A filter that every request passes has the service count rows, which have their own times.
  const fromRows = hrefWith(withTerms(query, [parseTerm("status", "*")]));
  return (
    <>
      <div class="controls">
        <SpanControls scope={scope} />
        <Coverage scope={scope} summary={loaded.data?.summary} />
      </div>
      <Chips scope={scope} />
      <div id={OVERVIEW_ID} tabIndex={-1}>
        <When loaded={loaded}>
          {({ summary, isWidened }) => (
            <>
              {isWidened && (
                <Notice tone="quiet">
                  Totals this old are kept by the hour or the day, so these cover more than the span that you chose.{" "}
                  <a href={fromRows}>Count only that span, from kept rows and samples.</a>
                </Notice>
              )}
              {summary.estimated && <Notice tone="quiet">Figures with ~ are estimates from a sample.</Notice>}
              {summary.upper === 0 && (
                <Notice tone="quiet">
                  {terms.length > 0
                    ? "No request in this span passes the filter."
                    : "There is no request in this span."}
                </Notice>
              )}
              <Stats summary={summary} logged={whole.figures} />
              {charts && <RequestsChart {...charts} />}
            </>
          )}
        </When>
      </div>
      <TopLists scope={scope} traffic={loaded} />
      {(loaded.data || loaded.error) && (
        <>
          {charts && <When loaded={loaded}>{() => <SmallCharts {...charts} />}</When>}
          <Lazy>
            <Changes scope={scope} reveals={OVERVIEW_ID} />
          </Lazy>
          <Lazy>
            <Records scope={scope} />
          </Lazy>
        </>
      )}
    </>
  );
}
