// The Ethereum wallets that the browser has, if any (EIP-6963, or else the one at window.ethereum).

const announced = new Map();

addEventListener("eip6963:announceProvider", ({ detail }) => {
  announced.set(detail.info.rdns, { id: detail.info.rdns, name: detail.info.name, provider: detail.provider });
});
dispatchEvent(new Event("eip6963:requestProvider"));

export function ethereumWallets() {
  if (announced.size || !window.ethereum) return [...announced.values()];
  return [{ id: "injected", name: "my Ethereum wallet", provider: window.ethereum }];
}

/** The wallet that was chosen before, or else the first. */
export function ethereumProvider(id) {
  const wallets = ethereumWallets();
  return (wallets.find((wallet) => wallet.id === id) ?? wallets[0])?.provider;
}
