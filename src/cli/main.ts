import { program } from "commander";
import { serve } from "./serve.ts";

program
  .name("edgetally")
  .command("serve")
  .description("run the service on this machine")
  .option("--port <port>", "the port on 127.0.0.1", Number, 8787)
  .option("--data <directory>", "where state is kept", ".edgetally")
  .action(serve);

await program.parseAsync();
