import assert from "node:assert/strict";
import { browserTest, openPage } from "../support/browser.ts";
import { REPO, startCurrant, until } from "../support/currant.ts";
import { examplePackage, install } from "../support/packages.ts";
import { showWidget } from "../support/widgets.ts";

async function startExample() {
  const shop = await startCurrant();
  const { warnings, skipped } = await install(shop, await examplePackage("catalog"));
  assert.deepEqual([...warnings, ...skipped], []);
  return shop;
}

/** Shows the card of `order` in `page`. */
async function showOrder(shop, page, order) {
  const { token } = await shop.ok("POST", `/api/keys/${REPO}`, { user: "sam" });
  return showWidget(page, {
    url: shop.url + shop.mcpPath("orders"),
    token,
    call: { name: "order_card", arguments: { order } },
  });
}

Deno.test("installing the example creates its servers and functions together", async () => {
  await using shop = await startExample();
  const recommend = (product) => shop.call("catalog", "recommend", { product, limit: 2 }, null);
  assert.deepEqual((await recommend("/kitchen/mug")).items, [
    {
      path: "/kitchen/kettle",
      title: "Pour-over kettle",
      price: 48,
      shared_tags: ["coffee", "tea"],
    },
    { path: "/kitchen/filters", title: "Paper filters", price: 5.5, shared_tags: ["coffee"] },
  ]);
  assert.match((await recommend("/kitchen/cup")).error, /no product at \/kitchen\/cup/);
  assert.equal((await shop.call("orders", "order_card", { order: "1001" })).total, 148.5);
});

browserTest("the order card renders in a host, and its button ships the order", async () => {
  await using shop = await startExample();
  await using page = await openPage();
  const customer = "<img src=x onerror=alert(1)> & Co";
  await shop.patch("orders", "/1001", { customer });
  const card = await showOrder(shop, page, "1001");
  await card.getByRole("heading", { name: "Order 1001" }).waitFor();
  assert.equal(await card.locator("#customer").textContent(), customer);
  assert.deepEqual(await card.getByRole("row").first().getByRole("cell").allTextContents(), [
    "Stoneware mug",
    "6 × €14.00",
    "€84.00",
  ]);
  assert.equal(await card.locator("#total").textContent(), "€148.50");

  const paper = () => card.locator("body").evaluate((body) => getComputedStyle(body).background);
  const light = await paper();
  await page.evaluate(() => bridge.setHostContext({ theme: "dark" }));
  await until(async () => await paper() !== light, "the dark theme");

  const allow = (operations) =>
    shop.patch("raisin:access_control", "/roles/dispatcher", {
      permissions: [{ workspace: "orders", operations }],
    });
  await allow(["read"]);
  await card.getByRole("button", { name: "Mark as shipped" }).click();
  await card.getByRole("alert").getByText("may not update").waitFor();
  await allow(["read", "update"]);
  await card.getByRole("button", { name: "Mark as shipped" }).click();
  await card.getByRole("status").getByText("Shipped").waitFor();
  const { properties, updated_by } = await shop.ok("GET", shop.nodeUrl("orders", "/1001"));
  assert.deepEqual([properties.status, updated_by], ["shipped", "sam"]);
  assert.deepEqual(page.errors, []);
});
