// The workloads on Restate, through its HTTP ingress.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { measure, setting, whenReady } from "./workloads.ts";

const url = (port: string) => `http://127.0.0.1:${setting(port)}`;
const ingress = url("INGRESS_PORT");

async function post(target: string, body: unknown): Promise<unknown> {
  const options = { method: "POST", headers: { "content-type": "application/json" } };
  const [response] = await once(request(target, options).end(JSON.stringify(body)), "response");
  const result = await json(response);
  if (response.statusCode >= 300) throw new Error(`${target}: ${JSON.stringify(result)}`);
  return result;
}

const execute = (name: string) => (steps: number) =>
  post(`${ingress}/${name}/${randomUUID()}/run`, steps);

/** The load comes from `wrk`, which leaves the server more of the machine than Node.js would. */
async function throughput(clients: number, seconds: number): Promise<number> {
  const flags = ["-t1", `-c${clients}`, `-d${seconds}s`, "--timeout=30s", "-srestate-chain3.lua"];
  const { stdout } = await promisify(execFile)("wrk", [...flags, ingress, "--", randomUUID()]);
  const { rate, failures } = JSON.parse(stdout.slice(stdout.lastIndexOf("{")));
  assert.equal(failures, 0);
  return rate;
}

await whenReady(() => post(`${url("ADMIN_PORT")}/deployments`, { uri: url("SERVICE_PORT") }));
await whenReady(() => execute("chain")(3));
await measure({ chain: execute("chain"), fanout: execute("fanout"), throughput });
