// The workloads on DBOS, which is a library over PostgreSQL.
import { execFileSync } from "node:child_process";
import { DBOS } from "@dbos-inc/dbos-sdk";
import { measure, setting, whenReady } from "./workloads.ts";

const port = setting("PORT");
const addOne = (value: number) => DBOS.runStep(async () => value + 1, { name: "addOne" });

// Calling a registered workflow gives it a fresh id and waits for its result.
const chain = DBOS.registerWorkflow(async function chain(steps: number) {
  let value = 0;
  for (let i = 0; i < steps; i++) value = await addOne(value);
  return value;
});

const fanout = DBOS.registerWorkflow(async function fanout(steps: number) {
  const results = await Promise.all(Array.from({ length: steps }, (_, i) => addOne(i)));
  return results.reduce((a, b) => a + b);
});

DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: `postgresql://postgres:${setting("PGPASSWORD")}@127.0.0.1:${port}/postgres`,
  enableOTLP: false,
  logLevel: "error",
});
await whenReady(() => execFileSync("pg_isready", ["-q", "-h", "127.0.0.1", "-p", port]));
await DBOS.launch();
// DBOS takes a call with a `this` for a method's.
await measure({ chain: (steps) => chain(steps), fanout: (steps) => fanout(steps) });
await DBOS.shutdown();
