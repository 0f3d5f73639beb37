import assert from "node:assert/strict";
import { SYSTEM_PRINCIPAL } from "../../../src/access/principal.ts";
import { PRODUCTS, startShop } from "../../support/content.ts";
import { REPO, startCurrant, until } from "../../support/currant.ts";
import { freshDatabase, query } from "../../support/databases.ts";
import { install, MANIFEST, nodeFile, packageOf } from "../../support/packages.ts";
import { postgresTest } from "../../support/services.ts";

const OTHER = { ...PRODUCTS, repo: "other" };
const FILE = { bytes: new TextEncoder().encode("shared bytes"), mimeType: "text/plain" };

async function startTwoRepositories() {
  const stack = new AsyncDisposableStack();
  const { url } = stack.use(await freshDatabase());
  const shop = stack.use(await startShop({ store: { url } }));
  const { content } = shop.currant;
  await content.createRepo(OTHER.repo);
  await content.transact(SYSTEM_PRINCIPAL, OTHER, (branch) => branch.putWorkspace("products", {}));
  return Object.assign(stack, { url, shop, content });
}

/** Runs `work`, and leaves its transaction open until `commit`. */
async function startOpenWrite(content, ref, work) {
  const [worked, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const written = content.edit(SYSTEM_PRINCIPAL, ref, async (editor) => {
    await work(editor);
    // A query sends the buffered statements.
    await editor.reader.find("/any");
    worked.resolve();
    await released.promise;
  });
  await Promise.race([worked.promise, written]);
  const commit = () => (released.resolve(), written);
  return { commit, [Symbol.asyncDispose]: commit };
}

const upload = (editor) =>
  editor.create("/", { name: "file", node_type: "raisin:Asset", file: FILE });

/** Counts the times that writers wait for a reply with no other statement in flight. */
function countRoundTrips({ currant }) {
  const counter = { count: 0 };
  const { writerPool } = currant.store.database;
  const use = writerPool.use;
  writerPool.use = (partition, work) =>
    use(partition, (writer) => {
      if (partition !== REPO) return work(writer);
      const session = writer.line.session();
      const submit = session.query.bind(session);
      session.query = (...args) => (counter.count += session.pending === 0, submit(...args));
      return work(writer).finally(() => delete session.query);
    });
  return counter;
}

postgresTest("an open write blocks no other repository, index, audit log or start-up", async () => {
  await using setup = await startTwoRepositories();
  const { shop, content, url } = setup;
  await using open = await startOpenWrite(content, OTHER, upload);
  await shop.item("/mug", { title: "Teapot" });
  await content.edit(SYSTEM_PRINCIPAL, PRODUCTS, upload);
  assert.deepEqual(await shop.found("teapot"), ["/mug"]);
  const { entries } = await shop.ok("GET", `/api/audit/${REPO}`);
  assert.ok(entries.some(({ target }) => target?.endsWith("/mug")));
  await shop.ok("POST", `/api/branches/${REPO}`, { name: "draft" });
  await using second = await startCurrant({ store: { url } });
  await second.add("products", "/cup", "T");
  await open.commit();
  assert.equal((await query(url, "SELECT FROM blobs")).length, 1);
});

postgresTest(
  "bytes survive a delete in one repository during their upload to another",
  async () => {
    await using setup = await startTwoRepositories();
    const { content, url } = setup;
    const remove = (ref) => content.edit(SYSTEM_PRINCIPAL, ref, (editor) => editor.delete("/file"));
    await content.edit(SYSTEM_PRINCIPAL, PRODUCTS, upload);
    await using open = await startOpenWrite(content, OTHER, async (editor) => {
      await upload(editor);
      await remove(PRODUCTS);
      assert.deepEqual(await editor.reader.file("/file"), FILE);
    });
    await open.commit();
    assert.deepEqual(await (await content.read(SYSTEM_PRINCIPAL, OTHER)).file("/file"), FILE);
    await remove(OTHER);
    assert.deepEqual(await query(url, "SELECT FROM blobs"), []);
  },
);

postgresTest(
  "two instances that write to two repositories receive each change once, in order",
  async () => {
    await using setup = await startTwoRepositories();
    const { shop, url } = setup;
    await using second = await startCurrant({ store: { url } });
    const received = [shop, second].map(({ currant }) => {
      const ids = [];
      currant.store.onChange((changes) => ids.push(...changes.flatMap(({ id }) => id ?? [])));
      return ids;
    });
    const NAME_COUNT = 40;
    await Promise.all(
      [shop, second].flatMap(({ currant }) =>
        [PRODUCTS, PRODUCTS, OTHER, OTHER].map(async (ref) => {
          for (let index = 0; index < NAME_COUNT; index++) {
            const node = { name: `n${index}`, node_type: "T" };
            const hint = { parentPath: "/", node };
            await currant.content.edit(
              SYSTEM_PRINCIPAL,
              ref,
              (editor) => editor.create("/", node),
              { hint },
            )
              .catch(({ code }) => assert.equal(code, "NODE_ALREADY_EXISTS"));
          }
        })
      ),
    );
    const logged = (await query(url, "SELECT change::json FROM changes ORDER BY seq"))
      .filter(({ change }) => change.nodeType === "T").map(({ change }) => change.id);
    assert.equal(logged.length, 2 * NAME_COUNT);
    await until(() => received.every((ids) => ids.includes(logged.at(-1))), "the last change");
    assert.deepEqual(received, [logged, logged]);
  },
);

postgresTest(
  "batches, installs and merges take fewer round trips than they write nodes",
  async () => {
    await using setup = await startTwoRepositories();
    const { shop, content } = setup;
    await shop.declare("shop:Item", {
      properties: [{ name: "sku", type: "String", unique: true }],
    });
    await shop.item("/shelf");
    const roundTrips = countRoundTrips(shop);
    async function assertFewRoundTrips(name, work, limit = 50) {
      roundTrips.count = 0;
      await work();
      assert.ok(roundTrips.count < limit, `${name} took ${roundTrips.count} round trips.`);
    }
    const names = Array.from({ length: 100 }, (_, index) => `n${index}`);
    const editEach = (build) => () =>
      Promise.all(names.map((name) => {
        const [hint, work] = build(name, `/shelf/${name}`);
        return content.edit(SYSTEM_PRINCIPAL, PRODUCTS, work, { hint });
      }));
    await assertFewRoundTrips(
      "create",
      editEach((name) => {
        const node = { name, node_type: "shop:Item", properties: { sku: name } };
        return [{ parentPath: "/shelf", node }, (editor) => editor.create("/shelf", node)];
      }),
    );
    await assertFewRoundTrips(
      "update",
      editEach((
        _,
        path,
      ) => [{ path }, (editor) => editor.update(path, { properties: { price: 1 } })]),
    );
    await assertFewRoundTrips(
      "delete",
      editEach((_, path) => [{ path }, (editor) => editor.delete(path)]),
    );
    const files = names.map((
      name,
    ) => [`content/products/box/${name}.yaml`, nodeFile("shop:Item", { sku: name })]);
    const contents = await packageOf({ ...MANIFEST, ...Object.fromEntries(files) });
    await assertFewRoundTrips("install", () => install(shop, contents));
    await shop.ok("POST", `/api/branches/${REPO}`, { name: "draft" });
    await content.edit(SYSTEM_PRINCIPAL, { ...PRODUCTS, branch: "draft" }, async (editor) => {
      for (const name of [...names, ...names.map((name) => name + "b")]) {
        await editor.create("/shelf", {
          name,
          node_type: "shop:Item",
          properties: { sku: `draft-${name}` },
        });
      }
    });
    await assertFewRoundTrips(
      "merge",
      () => shop.ok("POST", `/api/branches/${REPO}/draft/merge`),
      200,
    );
  },
);
