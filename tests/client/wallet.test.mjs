// The shipped bundle against the embedded network. test_javascript.py starts both.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import decode from "@audio/decode";
import { id, verifyTypedData } from "ethers";
import {
  AudioError,
  checkReceipts,
  fetchNetwork,
  InputError,
} from "../../node/voxseal_node/apps/web/static/client/voxseal.js";
import {
  impostor,
  intercept,
  network,
  newKey,
  newProvider,
  newStorage,
  newWallet,
  probes,
  signIn,
  speech,
  stereo,
} from "./scene.mjs";

const FREE = { freeSpeech: true };
const refused = (work, message) => assert.rejects(work, { kind: "not-authorised", message });
const unusable = (work, message) => assert.rejects(work, { kind: "input", message });

test("a holder enrolls, is told from an impostor, revokes, grants, erases, and reads it all afterwards", async () => {
  const [wallet, steps] = [newWallet(), []];
  const enrolled = await wallet.enroll("alice", speech, { ...FREE, days: 30, onStep: (step) => steps.push(step) });
  assert.deepEqual([enrolled.status, enrolled.key, enrolled.secondsLeft], ["live", "own", 30 * 86_400]);
  assert.deepEqual(steps, ["dealing", "anchoring", "consenting"]);
  await unusable(wallet.enroll("alice", speech), /already enrolled/);

  const accepted = await wallet.verify("alice", new Blob([probes[0]]), { action: "open the door" });
  assert.deepEqual([accepted.accepted, accepted.factors], [true, ["key", "voice"]]);
  assert.equal((await wallet.verify("alice", impostor[0])).accepted, false);
  await assert.rejects(
    wallet.verify("alice", new Uint8Array(999)),
    (e) => e instanceof AudioError && e instanceof InputError,
  );

  await wallet.revoke("alice");
  assert.equal(await wallet.revoke("alice"), null);
  await refused(wallet.attempt("alice", probes[1]), /revoked/);
  await wallet.grant("alice", { hourlyLimit: 5 });
  const [{ status, factors, hourlyLimit, identify }] = await wallet.consents("alice");
  assert.deepEqual([status, factors, hourlyLimit, identify], ["live", ["key", "voice"], 5, false]);

  assert.equal((await wallet.erase("alice")).length, 1);
  await refused(wallet.needsPhrase("alice"), /erased/);
  const report = await wallet.audit("alice");
  assert.deepEqual(
    report.receipts.map((receipt) => receipt.outcome),
    ["accepted", "rejected"],
  );
  assert.deepEqual([report.receipts[0].action, report.faults, report.complete], [id("open the door"), [], true]);

  const exported = JSON.stringify(report.evidence);
  assert.deepEqual((await checkReceipts(JSON.parse(exported), network.rpc)).receipts, report.receipts);
  const edited = exported.replace(String.raw`\"outcome\":2`, String.raw`\"outcome\":1`);
  await unusable(checkReceipts(JSON.parse(edited), network.rpc), /not as keeper/);
  report.evidence.inquiries[0].read.since = 1;
  await unusable(checkReceipts(report.evidence, network.rpc), /incomplete/);
});

test("weakening a consent needs the voice, and renewing keeps the key, the terms, the guardian and the account", async () => {
  const storage = newStorage();
  const [wallet, friend] = [newWallet({ storage }), newWallet()];
  const old = await wallet.enroll("alice", speech, { ...FREE, hourlyLimit: 9, identify: true });
  await refused(wallet.grant("alice", { hourlyLimit: 10 }), /weakening/);
  await refused(wallet.grant("alice", { hourlyLimit: 10, voice: impostor[0] }), /voice check failed/);
  await wallet.grant("alice", { hourlyLimit: 10, voice: probes[0] });
  const guardian = await friend.guardianAddress("alice");
  await wallet.appointGuardian("alice", guardian);

  assert.deepEqual(await signIn(wallet, "alice", probes[1]), ["created"]);
  await unusable(wallet.renew("alice", speech[0]), /`voice`, or with `leaveAccounts`/);
  await refused(wallet.renew("alice", speech[0], { voice: impostor[1] }), /nothing was renewed/);

  let declined;
  const confirm = (enrollment) => ((declined = enrollment), assert.fail("declined"));
  await assert.rejects(wallet.renew("alice", speech[0], { confirm, leaveAccounts: true }), /declined/);
  await refused(friend.eraseAsGuardian("alice", declined), /not on the chain/);
  assert.deepEqual(await wallet.enrollment("alice"), { ...old, guardian });
  const elsewhere = newStorage();
  await elsewhere.setItem("voxseal.wallet", await storage.getItem("voxseal.wallet"));
  const renewed = await wallet.renew("alice", speech, { voice: () => ({ audio: probes[2] }) });
  assert.deepEqual(await signIn(wallet, "alice", probes[3]), ["created", "renewal approved by voice", "renewed"]);
  assert.equal(await newWallet({ storage: elsewhere }).restore(await wallet.backUp("pw"), "pw"), 1);
  assert.equal((await newWallet({ storage: elsewhere }).enrollment("alice")).id, renewed.id);
  assert.deepEqual([renewed.holder, renewed.guardian, renewed.id === old.id], [old.holder, guardian, false]);
  const [{ hourlyLimit, identify }] = await wallet.consents("alice");
  assert.deepEqual([hourlyLimit, identify], [10, true]);
  const purposes = (await wallet.audit("alice")).receipts.map(({ purpose }) => purpose);
  assert.deepEqual(purposes, [null, null, null, "renewal", "renewal", null]);

  // As if the Python wallet had made it on the device.
  await wallet.stopSearching("alice");
  const stored = await storage.getItem("voxseal.wallet");
  await storage.setItem("voxseal.wallet", stored.replaceAll('"witnessed":true', '"witnessed":false'));
  await unusable(wallet.grant("alice", { identify: true }), /enrolled itself/);

  await refused(friend.revokeAsGuardian("someone else", renewed.id), /holder or their guardian/);
  await friend.revokeAsGuardian("alice", old.id);
  await friend.eraseAsGuardian("alice", old.reference);
  assert.deepEqual(await wallet.erase("alice"), []);
});

test("an Ethereum wallet gets a separate identity for each name, which needs both it and the storage", async () => {
  const [provider, storage] = [newProvider(), newStorage()];
  const wallet = newWallet({ provider, storage });
  const [bank, clinic] = [await wallet.enroll("bank", speech, FREE), await wallet.enroll("clinic", speech[0])];
  assert.deepEqual([bank.key, new Set([bank.holder, clinic.holder, provider.address]).size], ["derived", 3]);

  provider.asked.length = 0;
  const reopened = newWallet({ provider, storage });
  assert.equal(await reopened.needsPhrase("bank"), false);
  assert.equal((await reopened.verify("bank", probes[0])).accepted, true);
  assert.equal(provider.asked.filter((method) => method.includes("sign")).length, 1);

  await unusable(newWallet({ storage }).revoke("bank"), /needs an Ethereum wallet/);
  const pretender = newProvider({ eth_requestAccounts: () => [provider.address] });
  await refused(newWallet({ storage, provider: pretender }).revoke("bank"), /does not unlock/);

  // A phishing site that got the very same signature still lacks the seed.
  const [phished, stored] = [newStorage(), JSON.parse(await storage.getItem("voxseal.wallet"))];
  await phished.setItem("voxseal.wallet", JSON.stringify({ ...stored, seed: null }));
  await refused(newWallet({ storage: phished, provider }).revoke("bank"), /does not unlock/);
});

test("a wallet that signs differently each time is refused a derived key, and can use its account", async () => {
  const provider = newProvider({ personal_sign: () => `${id(crypto.randomUUID())}${"1b".repeat(33)}` });
  const wallet = newWallet({ provider });
  await unusable(wallet.enroll("alice", speech), /signs differently each time/);
  assert.equal((await wallet.enroll("alice", speech, { ...FREE, key: "account" })).holder, provider.address);
  assert.equal((await wallet.verify("alice", probes[0])).accepted, true);

  wallet.provider = newProvider();
  await refused(wallet.erase("alice"), new RegExp(`connect ${provider.address}`));
  wallet.provider = newProvider({ eth_requestAccounts: () => Promise.reject({ code: 4001 }) });
  await refused(wallet.erase("alice"), /declined/);
});

test("two wallets that start at once on one storage agree on its seed", async () => {
  const storage = newStorage();
  const [first, second] = await Promise.all([0, 1].map(() => newWallet({ storage }).guardianAddress("mum")));
  assert.equal(first, second);
});

test("the storage alone gives no key, and the secret is asked for only once it is needed", async (context) => {
  const [storage, key] = [newStorage(), await newKey()];
  const address = await newWallet({ storage, unlock: key }).guardianAddress("mum");
  await refused(newWallet({ storage }).guardianAddress("mum"), /key does not open this wallet/);
  await unusable(newWallet({ storage, unlock: {} }).guardianAddress("mum"), /AES-GCM/);
  assert.throws(() => newWallet({ unlock: undefined }), /pass a passphrase/);

  const unlock = context.mock.fn(async () => key);
  const reopened = newWallet({ storage, unlock });
  assert.deepEqual([await reopened.names(), unlock.mock.callCount()], [[], 0]);
  await reopened.guardianAddress("dad");
  assert.deepEqual([await reopened.guardianAddress("mum"), unlock.mock.callCount()], [address, 1]);
});

test("only the samples of the channel that Python would choose leave the device", async (context) => {
  let sent;
  intercept(context, "/v1/deals", (_, { body }) => {
    sent = Buffer.from(JSON.parse(body).audio[0], "base64");
    return Response.json({ error: "not-authorised", message: "heard" }, { status: 403 });
  });
  for (const { file, channel, chosen, gain } of stereo) {
    const enrolling = newWallet().enroll("alice", readFileSync(file), { channel });
    if (chosen === null) {
      await assert.rejects(enrolling, { kind: "audio", message: /channels 1 and 2|no channel 3/ }, file);
      continue;
    }
    await refused(enrolling, /heard/);
    const [[heard], wanted] = [
      (await decode(sent)).channelData,
      (await decode(readFileSync(file))).channelData[chosen],
    ];
    assert.equal(sent.length, 44 + 2 * wanted.length);
    assert.ok(
      wanted.every((sample, index) => Math.abs(gain * sample - heard[index]) < 1e-4),
      file,
    );
  }
});

test("a verifier is not believed", async (context) => {
  const wallet = newWallet();
  const { holder } = await wallet.enroll("alice", speech, FREE);
  const changing = (change) => async (send) => Response.json(change(await (await send()).json()));

  await context.test("that calls a rejection an acceptance", async (context) => {
    intercept(
      context,
      "/v1/verifications",
      changing((verdict) => ({ ...verdict, accepted: true, outcome: "accepted" })),
    );
    assert.equal((await wallet.verify("alice", impostor[0])).accepted, false);
  });
  await context.test("that deals to other keepers than the network file's", async (context) => {
    intercept(
      context,
      "/v1/deals",
      changing((dealt) => (dealt.manifest.fragments.reverse(), dealt)),
    );
    await refused(wallet.enroll("bob", speech[0]), /not those of the network file/);
  });
  await context.test("that asks for a protocol message to be signed as its own", async () => {
    await unusable(wallet.sign("alice", "Erase", { deadline: "uint40" }, { deadline: 1 }), /cannot be named/);
    const signature = await wallet.sign("alice", "Login", { sign_in: "uint40" }, { sign_in: 1 });
    const domain = {
      name: "Voxseal",
      version: "1",
      chainId: network.chain_id,
      verifyingContract: network.contracts.identities,
    };
    const types = { Login: [{ name: "signIn", type: "uint40" }] };
    assert.equal(verifyTypedData(domain, types, { signIn: 1 }, signature).toLowerCase(), holder);
  });
  await context.test("that will not relay a revocation, as the keepers were told first", async (context) => {
    const relay = intercept(context, "/v1/relay/revoke", () => new Response("<h1>Bad gateway</h1>", { status: 502 }));
    await assert.rejects(wallet.revoke("alice"), { kind: "unavailable", message: /unreadable reply \(HTTP 502\)/ });
    relay.restore();
    assert.equal((await wallet.consents("alice"))[0].status, "revoked");
    await refused(wallet.verify("alice", probes[0]), /revoked/);
  });
});

test("what cannot work is refused before any audio leaves", async (context) => {
  const wallet = newWallet();
  const deals = intercept(context, "/v1/deals", () => assert.fail());
  await unusable(wallet.enroll("", speech), /the name/);
  await unusable(wallet.enroll("alice", "alice.wav"), /pass a file's content/);
  await unusable(newWallet({ decode: undefined }).enroll("alice", speech), /give the wallet a `decode`/);
  await unusable(wallet.audit("alice", { since: Date.now() }), /since/);
  await unusable(wallet.enroll("alice", []), /from 1 to 20/);
  await unusable(wallet.enroll("alice", speech, { days: 0 }), /number of days/);
  await unusable(wallet.enroll("alice", speech, { hourlyLimit: 301 }), /hourlyLimit/);
  await unusable(wallet.enroll("alice", speech, { service: "another" }), /Example Service/);
  await assert.rejects(wallet.enroll("alice", new Uint8Array(36 * 2 ** 20)), { kind: "too-large" });
  await refused(wallet.enroll("alice", speech, { freeSpeech: true, voiceOnly: true }), /both at once/);
  await refused(wallet.erase(), /not enrolled/);
  await unusable(wallet.backUp(""), /empty/);
  await unusable(fetchNetwork("ftp://127.0.0.1"), /https/);
  assert.throws(() => newWallet({ network: { ...network, rpc: "http://node.invalid" } }), /only on loopback/);
  await assert.rejects(
    newWallet({ network: { ...network, chain_id: 1 } }).enroll("alice", speech),
    /serves chain 1337/,
  );
  assert.ok(deals.calls.every((call) => call.arguments[0] === network.rpc));
});
