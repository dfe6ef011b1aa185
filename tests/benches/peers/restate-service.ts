// The workflows that Restate's server calls.
import { createServer } from "node:http2";
import {
  createEndpointHandler,
  RestatePromise,
  type WorkflowContext,
  workflow,
} from "@restatedev/restate-sdk";

async function chain(context: WorkflowContext, steps: number): Promise<number> {
  let value = 0;
  for (let i = 0; i < steps; i++) value = await context.run(() => value + 1);
  return value;
}

async function fanout(context: WorkflowContext, steps: number): Promise<number> {
  const pending = Array.from({ length: steps }, (_, i) => context.run(() => i + 1));
  return (await RestatePromise.all(pending)).reduce((a, b) => a + b);
}

const services = [chain, fanout].map((run) => workflow({ name: run.name, handlers: { run } }));
const server = createServer(createEndpointHandler({ services }));
server.listen(Number(process.env.SERVICE_PORT), "127.0.0.1");
