import { readFileSync, writeFileSync } from "node:fs";
import { startProgram } from "../programs.ts";
import { type Certificate, lastingPort, scratchDirectory } from "./server.ts";

const PROPERTIES = ["protocol-version", "pri", "timereported:::date-rfc3339", "hostname", "app-name", "msgid", "msg"];

/** rsyslog with its default limits, over TLS if there is a certificate. It writes down each message as it has parsed it. */
export async function startRsyslog(certificate?: Certificate, { relp = false } = {}) {
  const { file, remove } = scratchDirectory("rsyslog");
  const port = await lastingPort();
  const keys = certificate
    ? `defaultNetstreamDriverCAFile="${certificate.certFile}" defaultNetstreamDriverCertFile="${certificate.certFile}"
       defaultNetstreamDriverKeyFile="${certificate.keyFile}"`
    : "";
  const driver = certificate ? 'streamDriver.name="gtls" streamDriver.mode="1" streamDriver.authMode="anon"' : "";
  const relpKeys =
    certificate && `tls="on" tls.myCert="${certificate.certFile}" tls.myPrivKey="${certificate.keyFile}"`;
  const [module, input] = relp
    ? ['"imrelp" tls.tlslib="openssl"', `"imrelp" ${relpKeys ?? ""}`]
    : [`"imtcp" ${driver}`, '"imtcp"'];
  writeFileSync(file("messages"), "");
  writeFileSync(
    file("rsyslog.conf"),
    `global(workDirectory="${file()}" ${keys})
     module(load=${module})
     template(name="parsed" type="string" string="${PROPERTIES.map((name) => `%${name}%`).join("\\t")}\\n")
     ruleset(name="sink") { action(type="omfile" file="${file("messages")}" template="parsed") }
     input(type=${input} address="127.0.0.1" port="${port}" ruleset="sink")`,
  );
  let program: Awaited<ReturnType<typeof startProgram>>;
  const up = async () => {
    program = await startProgram("rsyslogd", ["-n", "-f", file("rsyslog.conf"), "-i", file("pid")], { port });
  };
  const down = () => program.stop();
  const messages = (name: string) =>
    readFileSync(file("messages"), "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => {
        const [version, priority, time, host, appName, messageId, text] = line.split("\t");
        return { version, priority: Number(priority), time, host, appName, messageId, text };
      })
      .filter(({ appName }) => appName === name);
  const [plain, secure] = relp ? ["relp", "relp+tls"] : ["tcp", "tls"];
  const url = `${certificate ? secure : plain}://127.0.0.1:${port}`;
  await up();
  return {
    sink: (name: string) => ({ name, type: "syslog", url, appName: name }),
    messages,
    records: async (name: string) => messages(name).map(({ text }) => JSON.parse(text)),
    up,
    down,
    stop: () => down().then(remove),
  };
}
