// Serves calls on any number of wallets, each kept in a folder, until its standard input closes. See wallets.py.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import decode from "@audio/decode";
import { Wallet as Key } from "ethers";
import { VoxsealError, Wallet } from "../../node/voxseal_node/apps/web/static/client/voxseal.js";

const stretched = Buffer.from(process.argv[2], "hex");
const unlock = await crypto.subtle.importKey("raw", stretched, "AES-GCM", false, ["encrypt", "decrypt"]);
const wallets = new Map();

class Cancelled extends Error {
  kind = "cancelled";
}

function storageIn(home) {
  return {
    getItem: (key) => (existsSync(`${home}/${key}`) ? readFileSync(`${home}/${key}`, "utf8") : null),
    setItem(key, value) {
      if (existsSync(`${home}/full`)) throw new DOMException("The quota has been exceeded.", "QuotaExceededError");
      writeFileSync(`${home}/${key}`, value);
    },
  };
}

function providerOf(key, chainId) {
  const methods = {
    eth_requestAccounts: () => [key.address],
    eth_chainId: () => chainId,
    eth_signTypedData_v4(_, json) {
      const { domain, types, primaryType, message } = JSON.parse(json);
      return key.signTypedData(domain, { [primaryType]: types[primaryType] }, message);
    },
  };
  return { request: async ({ method, params }) => methods[method](...params) };
}

function open({ home, network, signer }) {
  const provider = signer ? providerOf(new Key(signer), network.chain_id) : undefined;
  return new Wallet({ network, storage: storageIn(home), unlock, provider, decode });
}

/** The methods whose arguments JSON cannot carry. */
const adapted = (wallet, line) => ({
  backUp: async () => Buffer.from(await wallet.backUp(unlock)).toString("hex"),
  restore: (backup) => wallet.restore(backup, unlock),
  renew: (name, audio, answer) =>
    wallet.renew(name, audio, {
      voice: async (service) => ({ audio: answer, challenge: await wallet.challenge(name, { service }) }),
      confirm: () =>
        fetch(`${line}/confirm`, { method: "POST", body: "{}" }).catch(() => Promise.reject(new Cancelled())),
    }),
});

const revive = (_, value) => (value?.hex ? Buffer.from(value.hex, "hex") : value);

const server = createServer(async (request, response) => {
  const { device, method, args } = JSON.parse(await text(request), revive);
  try {
    if (!wallets.has(device.line)) wallets.set(device.line, open(device));
    const wallet = wallets.get(device.line);
    const call = adapted(wallet, device.line)[method] ?? wallet[method].bind(wallet);
    response.end(JSON.stringify({ result: await call(...args) }));
  } catch (error) {
    const expected = error instanceof VoxsealError || error instanceof Cancelled;
    response.end(JSON.stringify({ error: expected ? error.kind : "bug", message: `${error.name}: ${error.message}` }));
  }
});
server.keepAliveTimeout = 0;
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
