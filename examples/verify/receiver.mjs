// A receiver in Node. Run it with: WEBHOOK_SECRET=whsec_… PORT=9000 node receiver.mjs
import { createHmac, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";

const secret = process.env.WEBHOOK_SECRET;
if (!secret) throw new Error("set WEBHOOK_SECRET");

function verified(headers, body) {
  const timestamp = headers["x-nextpdf-timestamp"] ?? "";
  const signature = Buffer.from(headers["x-nextpdf-signature"] ?? "");
  const digest = createHmac("sha256", secret).update(`${timestamp}.`).update(body).digest("hex");
  const expected = Buffer.from(`sha256=${digest}`);
  return (
    signature.length === expected.length &&
    timingSafeEqual(signature, expected) &&
    Math.abs(Date.now() / 1000 - Number(timestamp)) <= 300
  );
}

createServer((request, response) => {
  const chunks = [];
  let size = 0;
  request.on("data", (chunk) => ((size += chunk.length) > 2 << 20 ? request.destroy() : chunks.push(chunk)));
  request.on("end", () => {
    const body = Buffer.concat(chunks);
    if (!verified(request.headers, body)) return response.writeHead(401).end();

    const event = JSON.parse(body);
    // Store the event here, unless you have seen its delivery id before.
    console.log("received", event.delivery_id, event.event_type, event.job_id);
    response.writeHead(204).end();
  });
}).listen(process.env.PORT, "127.0.0.1");
