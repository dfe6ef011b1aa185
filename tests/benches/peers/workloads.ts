// The workloads of the Node.js drivers, and how they are timed.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

export interface Engine {
  /** Runs a fresh workflow of so many steps, one after another, and resolves to its result. */
  chain(steps: number): Promise<unknown>;
  /** The same, with all the steps at once. */
  fanout(steps: number): Promise<unknown>;
  /** Replaces the built-in load loop. Resolves to chains of three a second. */
  throughput?(clients: number, seconds: number): Promise<number>;
}

type Call = () => Promise<void>;
type Figures = Record<string, number>;

const SECONDS = Number(setting("PEERS_SECONDS"));

/** A variable that `run` sets. */
export function setting(name: string): string {
  return process.env[name] ?? assert.fail(`${name} is not set; start this driver with ./run`);
}

/** Retries `attempt` for up to 30 s while a server comes up. */
export async function whenReady<T>(attempt: () => T | Promise<T>): Promise<T> {
  const deadline = Date.now() + 30_000;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(10);
    }
  }
}

/** Runs the workload named on the command line, and prints its figures as a line of JSON. */
export async function measure(engine: Engine): Promise<void> {
  const [peer, workload = ""] = process.argv.slice(2);
  const chain3 = async () => assert.equal(await engine.chain(3), 3);
  const throughput =
    engine.throughput ?? (async (clients, seconds) => (await load(chain3, clients, seconds)).rate);

  const workloads: Record<string, () => Promise<Figures>> = {
    async startup() {
      const first_result_s = (Date.now() - Number(setting("LAUNCHED_MS"))) / 1000;
      await sleep(5000);
      return {
        first_result_s,
        server_rss_mib: memory(setting("SERVER_PID"), "Rss"),
        server_pss_mib: memory(setting("SERVER_PID"), "Pss"),
        worker_rss_mib: memory(process.env.WORKER_PID ?? String(process.pid), "Rss"),
      };
    },
    async chain3() {
      await throughput(64, SECONDS); // to warm up
      const { latencies } = await load(chain3, 1, SECONDS);
      return {
        per_s_at_64: await throughput(64, SECONDS),
        per_s_at_256: await throughput(256, SECONDS),
        p50_ms: quantile(latencies, 0.5),
        p99_ms: quantile(latencies, 0.99),
      };
    },
    chain1000: () => timeSteps(async () => assert.equal(await engine.chain(1000), 1000)),
    fanout1000: () => timeSteps(async () => assert.equal(await engine.fanout(1000), 500_500)),
  };

  const run = workloads[workload] ?? assert.fail(`there is no workload called ${workload}`);
  await chain3();
  const rounded = (_: string, it: unknown) => (typeof it === "number" ? +it.toPrecision(4) : it);
  console.log(JSON.stringify({ peer, workload, ...(await run()) }, rounded));
}

/** Each client calls back to back until time is up. Gives calls a second and latencies in ms. */
async function load(call: Call, clients: number, seconds: number) {
  const latencies: number[] = [];
  const start = performance.now();
  const client = async () => {
    do {
      const before = performance.now();
      await call();
      latencies.push(performance.now() - before);
    } while (performance.now() - start < seconds * 1000);
  };
  await Promise.all(Array.from({ length: clients }, client));
  return { rate: (latencies.length * 1000) / (performance.now() - start), latencies };
}

/** Times a call of 1,000 steps, one at a time, and reports the median. */
async function timeSteps(call: Call): Promise<Figures> {
  await load(call, 1, SECONDS / 2); // to warm up
  const { latencies } = await load(call, 1, SECONDS);
  const seconds = quantile(latencies, 0.5) / 1000;
  return { seconds, steps_per_s: 1000 / seconds, runs: latencies.length };
}

function quantile(values: number[], share: number): number {
  const value = values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];
  return value ?? assert.fail("nothing was measured");
}

/** The memory of a process and its descendants, in MiB. */
function memory(pid: string, field: "Rss" | "Pss"): number {
  const read = (file: string) => readFileSync(`/proc/${pid}/${file}`, "utf8");
  const own = Number(read("smaps_rollup").match(`${field}: +(\\d+)`)?.[1]) / 1024;
  const children: string[] = read(`task/${pid}/children`).match(/\d+/g) ?? [];
  return children.reduce((sum, child) => sum + memory(child, field), own);
}
