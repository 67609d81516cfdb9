/** Finding a holder's or a guardian's enrollments in the chain's events, without reading a final block twice. */
import type { Client } from "../client.ts";
import type { Keystore, Scan } from "../keystore.ts";
import type { Anchoring, AnchoringPage } from "../ledger.ts";
import type { Hex } from "../protocol/wire.ts";

/** Each scan is cached in the wallet's storage. One that cannot be written there costs only time. */
export class VoiceIndex {
  readonly #scans = new Map<string, Scan>();

  constructor(
    private readonly keystore: Keystore,
    private readonly client: Client,
  ) {}

  /** A key that was just made is in no block so far. */
  async addNewKey(holder: Hex): Promise<void> {
    const { number } = await this.client.ledger.block("finalized");
    await this.#save(this.#name("holder", holder), { version: 1, next_block: number, found: [] });
  }

  /** In the chain's order. */
  heldBy(holder: Hex): Promise<Anchoring[]> {
    return this.#scan(this.#name("holder", holder), (...blocks) => this.client.ledger.anchorings(holder, ...blocks));
  }

  /** Every enrollment that has ever named this guardian. */
  async guardedBy(guardian: Hex): Promise<Hex[]> {
    const read = (first: number, last: number) => this.client.ledger.wards(guardian, first, last);
    return (await this.#scan(this.#name("guardian", guardian), read)).map(({ enrollment }) => enrollment);
  }

  /** Blocks that are not final are read each time, since a reorg may replace them. */
  async #scan(name: string, read: (first: number, last: number) => AsyncIterable<AnchoringPage>) {
    const { ledger, network } = this.client;
    const scan = this.#scans.get(name) ?? (await this.keystore.read()).scans[name];
    const [first, found] = [scan?.next_block ?? network.first_block, [...(scan?.found ?? [])]];
    const [final, latest] = [await ledger.block("finalized"), await ledger.block("latest")];
    for await (const [last, page] of read(first, latest.number)) {
      found.push(...page);
      const end = Math.min(last, final.number);
      if (end < first) continue;
      await this.#save(name, { version: 1, next_block: end + 1, found: found.filter(({ block }) => block <= end) });
    }
    return found;
  }

  async #save(name: string, scan: Scan): Promise<void> {
    this.#scans.set(name, scan);
    await this.keystore.saveScan(name, scan).catch(() => {});
  }

  #name(role: string, address: Hex): string {
    return [this.client.domain.chainId, this.client.domain.contract, role, address].join(" ");
  }
}
