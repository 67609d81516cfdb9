// What test_javascript.py sets up for these tests: a running network, and two people's real speech.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import decode from "@audio/decode";
import { Wallet as Key, getBytes } from "ethers";
import { fetchNetwork, Wallet } from "../../node/voxseal_node/apps/web/static/client/voxseal.js";

const scene = JSON.parse(process.env.SCENE);
const read = (files) => files.map((file) => readFileSync(file));
export const [speech, probes, impostor] = [scene.enrollment, scene.probes, scene.impostor].map(read);
export const { stereo } = scene;
export const network = await fetchNetwork(scene.url);

export function newStorage() {
  const items = new Map();
  return { getItem: async (key) => items.get(key), setItem: async (key, value) => items.set(key, value) };
}

export const newKey = () => crypto.subtle.generateKey({ name: "AES-GCM", length: 256 }, false, ["encrypt", "decrypt"]);
const unlock = await newKey();
export const newWallet = (options) => new Wallet({ network, storage: newStorage(), unlock, decode, ...options });

/**
 * An Ethereum wallet built on ethers, which shares no code for EIP-712 with the client. It starts on another chain,
 * and ends a signature with 0 or 1, as some hardware wallets do.
 */
export function newProvider(overrides = {}) {
  const key = Key.createRandom();
  let chain = "0x1";
  const methods = {
    eth_requestAccounts: () => [key.address],
    eth_chainId: () => chain,
    wallet_switchEthereumChain: ({ chainId }) => void (chain = chainId),
    personal_sign: (text) => key.signMessage(getBytes(text)),
    async eth_signTypedData_v4(_, json) {
      const { domain, types, primaryType, message } = JSON.parse(json);
      if (domain.chainId !== Number(chain)) throw new Error("the chain id must match the active chain");
      const signature = await key.signTypedData(domain, { [primaryType]: types[primaryType] }, message);
      return signature.replace(/1b$/, "00").replace(/1c$/, "01");
    },
    ...overrides,
  };
  const asked = [];
  async function request({ method, params }) {
    asked.push(method);
    return methods[method](...params);
  }
  return { address: key.address.toLowerCase(), asked, request };
}

/** Signs in as the verifier's own page does, which opens an OpenID account. Returns that account's history. */
export async function signIn(wallet, name, audio) {
  const cookies = new Map();
  async function call(path, message, token) {
    const headers = {
      cookie: [...cookies.values()].join("; "),
      "content-type": "application/json",
      "x-csrf-token": token,
    };
    const reply = await fetch(`${scene.url}/web/${path}`, {
      headers,
      ...(message && { method: "POST", body: JSON.stringify(message) }),
    });
    for (const cookie of reply.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    return reply.json();
  }
  const { csrf_token } = await call("context");
  const { action } = await call("begin", { request: "" }, csrf_token);
  const voice = await wallet.attempt(name, audio, { action });
  assert.equal((await call("voice", { request: "", voice }, csrf_token)).outcome, "accepted");
  return (await call("context")).session.history.map(({ event }) => event);
}

/** For one test, `answer` stands between the client and every path that ends in `path`. */
export function intercept(context, path, answer) {
  const real = globalThis.fetch;
  const through = (url, init) => (url.endsWith(path) ? answer(() => real(url, init), init) : real(url, init));
  return context.mock.method(globalThis, "fetch", through).mock;
}
