// A real OpenID Connect provider on loopback. A form of its own signs anyone on, by name alone.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

export const SECRET = "a secret & more";

/** `groups` gives each account's. They come only from the user info, as with many providers. */
export async function provider(t, callback, groups) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const oidc = new Provider(issuer, {
    clients: [{ client_id: "fabricwatch", client_secret: SECRET, redirect_uris: [callback] }],
    claims: { openid: ["sub"], groups: ["groups"] },
    features: { devInteractions: { enabled: false } },
    pkce: { required: () => true },
    findAccount: (_, name) => ({ accountId: name, claims: () => ({ sub: name, groups: groups[name] ?? [] }) }),
  });
  const answer = oidc.callback();
  server.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return answer(request, response);
    if (request.method === "GET") {
      return response.setHeader("content-type", "text/html").end("<form method=post><input name=account></form>");
    }
    const accountId = new URLSearchParams(await text(request)).get("account");
    const grant = new oidc.Grant({ accountId, clientId: "fabricwatch" });
    grant.addOIDCScope((await oidc.interactionDetails(request, response)).params.scope);
    await oidc.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  });
  return issuer;
}
