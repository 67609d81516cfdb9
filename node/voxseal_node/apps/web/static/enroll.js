// Enrolling and renewing: say who will hear and what is kept, ask, and only then record.

import { app, metadata, post, selectName } from "./app.js";
import { ethereumProvider, ethereumWallets } from "./ethereum.js";
import { Recorder } from "./recorder.js";
import { links, navigate } from "./router.js";
import { announce, show, warn } from "./view.js";
import { askForVoice } from "./voice-prompt.js";

const TAKES = [
  "Zero, one, two, three, four, five, six, seven, eight, nine.",
  "I am setting up my voice today, so that signing in is quick, easy and under my control.",
  "Nine, eight, seven, six, five, four, three, two, one, zero.",
];
const MIN_SECONDS = 2.5;
const MAX_FILES = 20;
const MAX_BYTES = 32 * 2 ** 20;
const STEPS = {
  dealing: "Splitting your voiceprint among the keepers…",
  anchoring: "Recording your enrollment…",
  consenting: "Recording your consent…",
  erasing: "Erasing the old enrollment…",
};
const onStep = (step) => announce(STEPS[step], { working: true });

/** With a `recovery` code, the first sign-in ties the new enrollment to the person's old account. */
export async function enroll(recovery) {
  const taken = await app.wallet.names();
  const name = ["Me", ...taken.map((_, index) => `Me ${index + 2}`)].find((free) => !taken.includes(free));
  const wallets = ethereumWallets();
  const choices = { fresh: true, name, wallets, hasWallet: wallets.length, freeSpeech: app.context.free_speech };

  askConsent(choices, (form) => {
    const [name, ethereum] = [form.get("name").trim(), form.get("ethereum")];
    if (!name || taken.includes(name)) throw new Error("Under “More options”, choose a name that is not in use here.");
    const key = !ethereum ? "own" : form.has("address") ? "account" : "derived";
    record(async (clips) => {
      navigator.storage.persist?.();
      await metadata({ ethereum, recovery }, name);
      app.wallet.provider = ethereumProvider(ethereum);
      const { verifier: service, options } = app.context;
      const terms = { service, key, freeSpeech: form.has("free"), days: options.enrollment_days };
      await app.wallet.enroll(name, clips, { ...terms, onStep }).catch(async (error) => {
        await selectName(app.name);
        throw error;
      });
      await selectName(name);
      enrolled({ recovery });
    });
  });
}

export function renew() {
  askConsent({ fresh: false }, () =>
    record(async (clips) => {
      // The old enrollment is erased only after its voice has approved the new one.
      // That check passes on the account here, so the wallet has only other services' accounts to look after.
      const options = { days: app.context.options.enrollment_days, onStep, leaveAccounts: [app.context.verifier] };
      const voice = (verifier) => {
        const { name } = app.network.verifiers.find(({ address }) => address === verifier);
        throw new Error(
          `Nothing was renewed: this voice also signs in at ${name}, and this page cannot keep that account. Back up your key, and renew in a wallet that can reach both services.`,
        );
      };
      const renewing = (confirm) => app.wallet.renew(app.name, clips, { ...options, voice, confirm });
      await approveRenewal(renewing, async () => {
        await metadata({ backedUp: false });
        enrolled({ renewed: true });
      });
    }),
  );
}

/** `renewing(confirm)` makes the new enrollment, and erases the old one once `confirm` has resolved. */
function approveRenewal(renewing, done) {
  return new Promise((asked, failed) => {
    const renewal = renewing(
      (successor) =>
        new Promise((approved, abandoned) => {
          const check = async (audio, options) => {
            const voice = await app.wallet.attempt(app.name, audio, options);
            const result = await post("voice", { request: app.request, successor, voice });
            if (!result.accepted) return result.outcome;
            approved();
            await renewal;
            await done();
          };
          const cancel = async () => {
            abandoned();
            await Promise.allSettled([renewal]);
            await navigate("home");
          };
          const values = { title: "Confirm that it is still you", confirming: true };
          askForVoice({ values, actions: { cancel }, successor, check }).then(asked, abandoned);
        }),
    );
    renewal.catch(failed);
  });
}

function askConsent(choices, agree) {
  const keepers = app.network.committees.at(-1).members.length;
  const trial = Object.values(app.network.keepers).every((url) => new URL(url).origin === location.origin);
  show(
    "consent",
    { ...choices, keepers, trial, days: app.context.options.enrollment_days },
    { agree, ...links("home") },
  );
}

function record(submit, clips = []) {
  const send = async (all) => {
    announce("Checking your recordings…", { working: true });
    try {
      await submit(all);
    } catch (error) {
      if (error.kind !== "audio") throw error;
      record(submit);
      warn(error.message);
    }
  };
  const upload = (form) => {
    const files = form.getAll("files");
    if (files.length > MAX_FILES || files.reduce((sum, file) => sum + file.size, 0) > MAX_BYTES) {
      throw new Error(
        `Choose at most ${MAX_FILES} files, of ${MAX_BYTES >> 20} MB in all. Half a minute of speech is plenty.`,
      );
    }
    return send(files);
  };
  const values = { number: clips.length + 1, takes: TAKES.length, text: TAKES[clips.length] };
  new Recorder(show("take", values, { upload, ...links("home") }), MIN_SECONDS, (clip) =>
    clips.length + 1 < TAKES.length ? record(submit, [...clips, clip]) : send([...clips, clip]),
  );
}

function enrolled(values) {
  show("enrolled", values, links("signIn", "backUp"));
}
