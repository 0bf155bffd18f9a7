// Serves the POST function of a Next.js route, which takes a standard Request and returns a standard Response.

import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const { POST } = await import(pathToFileURL(process.argv[2]));

const server = createServer(async (request, response) => {
  const options = { method: "POST", headers: request.headers, body: await buffer(request) };
  const answer = await POST(new Request(`http://localhost${request.url}`, options)).catch(() => ({ status: 500 }));
  response.writeHead(answer.status).end();
});
server.listen(0, "127.0.0.1", () => console.log(`Listening at http://127.0.0.1:${server.address().port}`));
