// An application that signs people in by voice. Set ISSUER, CLIENT_ID and CLIENT_SECRET; see docs/guides/service.md.
import { createServer } from "node:http";
import * as oidc from "openid-client";

const { ISSUER, CLIENT_ID, CLIENT_SECRET, PORT = "3000" } = process.env;
const home = `http://127.0.0.1:${PORT}`;
const execute = ISSUER.startsWith("http://127.0.0.1:") ? [oidc.allowInsecureRequests] : [];
const provider = await oidc.discovery(new URL(ISSUER), CLIENT_ID, CLIENT_SECRET, undefined, { execute });
oidc.enableNonRepudiationChecks(provider); // Also check each ID token's signature.

async function handle(request, response) {
  const url = new URL(request.url, home);
  if (url.pathname === "/") {
    const verifier = oidc.randomPKCECodeVerifier();
    const location = oidc.buildAuthorizationUrl(provider, {
      redirect_uri: `${home}/callback`,
      scope: "openid",
      code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
    });
    return response
      .writeHead(303, { location: location.href, "set-cookie": `pkce=${verifier}; HttpOnly; SameSite=Lax` })
      .end();
  }
  const pkceCodeVerifier = /\bpkce=([\w-]+)/.exec(request.headers.cookie)?.[1];
  const tokens = await oidc.authorizationCodeGrant(provider, url, { pkceCodeVerifier, idTokenExpected: true });
  const person = await oidc.fetchUserInfo(provider, tokens.access_token, tokens.claims().sub);
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(person, null, 2));
}

createServer((request, response) =>
  handle(request, response).catch((error) =>
    response.writeHead(400, { "content-type": "text/plain" }).end(error.error ?? error.message),
  ),
).listen(PORT, "127.0.0.1", () => console.log(`ready ${home}`));
