import { useState } from "preact/hooks";
import { formatCount, formatNames, plural, printable } from "../../../client/format.ts";
import type { Reply } from "../../../client/index.ts";
import { Badge, Card, Table, When } from "../../components/blocks.tsx";
import { Actions } from "../../forms/action.tsx";
import { ConfirmButton, DialogButton } from "../../forms/dialog.tsx";
import { useLoad, useSession } from "../../session.ts";
import { formatDay } from "../../time.ts";
import { TokenForm } from "./token-form.tsx";

const LISTED_TOKENS = 20;

type Token = Reply<"GET /v1/tokens">["tokens"][number];

function describeNames(names: string[]): string {
  if (names.includes("*")) return "all";
  return printable(formatNames(names)) || "none";
}

function Row({ token: { id, name, scopes, domains, spaces, created, expiresAt, expired } }: { token: Token }) {
  const { client } = useSession();
  return (
    <tr>
      <th scope="row" class="token-name">
        {printable(name)} <code class="note">{id}</code>
      </th>
      <td>{scopes.join(", ")}</td>
      <td>{describeNames(domains)}</td>
      <td>{describeNames(spaces)}</td>
      <td class="short">{formatDay(created)}</td>
      <td class="short">{expired ? <Badge tone="warn">Expired</Badge> : expiresAt ? formatDay(expiresAt) : "never"}</td>
      <td>
        <Actions>
          <ConfirmButton
            label="Revoke"
            subject={name}
            title={`Revoke the token ${name}?`}
            action={() => client.call("DELETE /v1/tokens/{id}", { params: { id } })}
          >
            <p>
              Whatever uses the token with the ID <code>{id}</code> is refused within 30 seconds. This cannot be undone.
            </p>
          </ConfirmButton>
        </Actions>
      </td>
    </tr>
  );
}

function TokenList({ tokens }: { tokens: Token[] }) {
  const [search, setSearch] = useState("");
  const wanted = search.trim().toLowerCase();
  const matching = tokens.filter(({ id, name, domains, spaces }) =>
    [id, name, ...domains, ...spaces].some((text) => text.toLowerCase().includes(wanted)),
  );
  if (tokens.length === 0) return <p>There is only the admin token.</p>;
  return (
    <>
      {(tokens.length > LISTED_TOKENS || search) && (
        <input
          type="search"
          aria-label="Find a token"
          placeholder={`Find among ${plural(tokens.length, "token")} by name, ID, domain or space`}
          value={search}
          onInput={({ currentTarget }) => setSearch(currentTarget.value)}
        />
      )}
      <Table columns={["Token", "Scopes", "Domains", "Spaces", "Made", "Expires", ""]}>
        {matching
          .slice(-LISTED_TOKENS)
          .reverse()
          .map((token) => (
            <Row key={token.id} token={token} />
          ))}
      </Table>
      {matching.length > LISTED_TOKENS && (
        <p class="note">And {formatCount(matching.length - LISTED_TOKENS)} older ones. Type to find them.</p>
      )}
      {matching.length === 0 && <p class="note">No token matches.</p>}
    </>
  );
}

export function Tokens() {
  const loaded = useLoad((client) => client.call("GET /v1/tokens"), []);
  const add = <DialogButton label="New token">{(close) => <TokenForm onClose={close} />}</DialogButton>;
  return (
    <Card title="Tokens" note="Give each shipper, scraper and person their own" aside={add}>
      <When loaded={loaded}>{({ tokens }) => <TokenList tokens={tokens} />}</When>
    </Card>
  );
}
