/** Runs in the console's page. It moves as a link would, from a page that has nothing on it. */
globalThis.timePage = async (address, proof) => {
  const frame = () => new Promise(requestAnimationFrame);
  async function show(address, selector) {
    history.pushState(null, "", address);
    dispatchEvent(new PopStateEvent("popstate"));
    const deadline = performance.now() + 30_000;
    do {
      await frame();
      if (performance.now() > deadline) throw new Error(`${address} never showed ${selector}`);
    } while (!document.querySelector(selector) || document.querySelector(".progress"));
  }
  await show(address.replace(/^(\/console\/[^/]+).*/, "$1/nowhere"), "main > .empty");
  performance.clearResourceTimings();
  const start = performance.now();
  await show(address, `main ${proof}`);
  await frame();
  const drawnMs = performance.now() - start;
  const calls = performance.getEntriesByType("resource")
    .filter(({ name, startTime }) => name.includes("/api/") && startTime >= start);
  return { drawnMs, slowestCallMs: Math.max(0, ...calls.map(({ duration }) => duration)) };
};
