// An identity wallet and a relying party, made only of other people's libraries.
// Reads {uri, transaction_code, now}, and prints what the relying party made of each presentation.

import { createHash, randomBytes, sign, verify, generateKeyPairSync } from "node:crypto";
import { json } from "node:stream/consumers";

import { clientAuthenticationAnonymous } from "@openid4vc/oauth2";
import { Openid4vciClient, setGlobalConfig } from "@openid4vc/openid4vci";
import { SDJwtVcInstance } from "@sd-jwt/sd-jwt-vc";
import { SignJWT, decodeProtectedHeader } from "jose";

const { uri, transaction_code: txCode, now } = await json(process.stdin);
const [holder, thief] = [1, 2].map(() => generateKeyPairSync("ec", { namedCurve: "P-256" }));
const publicJwk = holder.publicKey.export({ format: "jwk" });
const shop = { aud: "https://shop.example", nonce: "the shop's nonce" };

const hasher = (data, name) => createHash(name.replace("-", "")).update(Buffer.from(data)).digest();
const get = async (url) => (await fetch(url)).json();
const isSigned = (data, signature, key) =>
  verify(
    "sha256",
    Buffer.from(data),
    { key, format: "jwk", dsaEncoding: "ieee-p1363" },
    Buffer.from(signature, "base64url"),
  );

async function obtain() {
  setGlobalConfig({ allowInsecureUrls: true });
  const signJwt = async (_, { header, payload }) => ({
    jwt: await new SignJWT(payload).setProtectedHeader(header).sign(holder.privateKey),
    signerJwk: publicJwk,
  });
  const callbacks = {
    signJwt,
    hash: hasher,
    generateRandom: randomBytes,
    clientAuthentication: clientAuthenticationAnonymous(),
  };
  const client = new Openid4vciClient({ callbacks });
  const credentialOffer = await client.resolveCredentialOffer(uri);
  const issuerMetadata = await client.resolveIssuerMetadata(credentialOffer.credential_issuer);
  const asked = { issuerMetadata, credentialConfigurationId: credentialOffer.credential_configuration_ids[0] };
  const { accessTokenResponse } = await client.retrievePreAuthorizedCodeAccessTokenFromOffer({
    credentialOffer,
    issuerMetadata,
    txCode,
  });
  const { c_nonce: nonce } = await client.requestNonce(asked);
  const { jwt } = await client.createCredentialRequestJwtProof({
    ...asked,
    nonce,
    signer: { method: "jwk", alg: "ES256", publicJwk },
  });
  const { credentialResponse } = await client.retrieveCredentials({
    ...asked,
    accessToken: accessTokenResponse.access_token,
    proofs: { jwt: [jwt] },
  });
  return [
    credentialOffer.credential_issuer,
    issuerMetadata.originalDraftVersion,
    credentialResponse.credentials[0].credential,
  ];
}

function present(credential, disclosed, { key = holder, ...changes } = {}) {
  const kbSigner = (data) =>
    sign("sha256", Buffer.from(data), { key: key.privateKey, dsaEncoding: "ieee-p1363" }).toString("base64url");
  const wallet = new SDJwtVcInstance({ hasher, kbSigner, kbSignAlg: "ES256" });
  return wallet.present(credential, disclosed, { kb: { payload: { iat: now, ...shop, ...changes } } });
}

async function check(presentation, currentDate = now) {
  const { keys } = await get((await get(`${issuer}/.well-known/jwt-vc-issuer`)).jwks_uri);
  const { kid } = decodeProtectedHeader(presentation.split("~")[0]);
  const relyingParty = new SDJwtVcInstance({
    hasher,
    verifier: (data, signature) =>
      isSigned(
        data,
        signature,
        keys.find((key) => key.kid === kid),
      ),
    kbVerifier: (data, signature, { cnf }) => isSigned(data, signature, cnf.jwk),
  });
  const options = {
    currentDate,
    expectedIssuer: issuer,
    keyBindingNonce: shop.nonce,
    expectedKeyBindingAudience: shop.aud,
  };
  return relyingParty.verify(presentation, options).then(
    ({ payload }) => payload,
    ({ message }) => message,
  );
}

const rewritten = (part, from, to) =>
  Buffer.from(Buffer.from(part, "base64url").toString().replace(from, to)).toString("base64url");

/** The holder has the key, so can bind whatever they alter. */
function bound(text) {
  const payload = { iat: now, ...shop, sd_hash: hasher(text, "sha-256").toString("base64url") };
  return new SignJWT(payload)
    .setProtectedHeader({ alg: "ES256", typ: "kb+jwt" })
    .sign(holder.privateKey)
    .then((jwt) => text + jwt);
}

const [issuer, version, credential] = await obtain();
const everything = { sub: true, enrollment: true, witnessed: true };
const [signed, ...disclosures] = credential.split("~");
const [header, payload, signature] = signed.split(".");
const results = {
  version,
  publicJwk,
  everything: await check(await present(credential, everything)),
  nothing: await check(await present(credential, {})),
  unaltered: await check(await bound(credential)),
  alteredClaim: await check(
    await bound(
      [[header, rewritten(payload, '"voice"', '"voice","phrase"'), signature].join("."), ...disclosures].join("~"),
    ),
  ),
  alteredDisclosure: await check(
    await bound([signed, ...disclosures.map((part) => rewritten(part, "false", "true"))].join("~")),
  ),
  expired: await check(await present(credential, everything, { iat: now + 3601 }), now + 3601),
  borrowed: await check(await present(credential, everything, { key: thief })),
  unbound: await check(credential),
  forAnotherNonce: await check(await present(credential, everything, { nonce: "an earlier one" })),
};
console.log(JSON.stringify(results));
