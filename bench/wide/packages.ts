/** Packages, backups and the commands that manage them. */
import { join } from "node:path";
import { scratchFolder } from "../harness/folders.ts";
import { item, ITEMS_A_SHELF, pathOf, WORKSPACE } from "../shop/rows.ts";
import { startCurrant } from "../targets/currant.ts";
import type { Area } from "./stopwatch.ts";

function writePackage(size: number): string {
  const folder = scratchFolder();
  Deno.writeTextFileSync(join(folder, "manifest.yaml"), "name: shop\nversion: 1.0.0\n");
  const content = join(folder, "content", WORKSPACE);
  for (let number = 0; number < size; number++) {
    const row = item(number, size);
    if (number % ITEMS_A_SHELF === 0) {
      Deno.mkdirSync(content + row.parent_path, { recursive: true });
    }
    const { title, price, tags } = row.properties;
    const lines = Object.entries({ title, price, tags }).map(([key, value]) =>
      `  ${key}: ${JSON.stringify(value)}\n`
    );
    Deno.writeTextFileSync(
      `${content}${pathOf(row)}.yaml`,
      `node_type: shop:Item\nproperties:\n${lines.join("")}`,
    );
  }
  return folder;
}

export const packages: Area = {
  unit: "files in a package",
  sizes: [200, 2000, 20_000],
  async run(size, stopwatch): Promise<void> {
    const [source, data, out] = [writePackage(size), scratchFolder(), scratchFolder()];
    const [rap, backup] = [join(out, "shop.rap"), join(out, "backup")];
    await stopwatch.command("validate", source);
    await stopwatch.command("pack", source, rap);
    {
      await using currant = await startCurrant(data);
      const watch = stopwatch.watching(currant);
      await watch.command("install", rap);
      await watch.command("export", join(out, "live.rap"));
      await watch.command("backup", backup);
    }
    await stopwatch.once("currant serve, with no change", async () => {
      await using _restarted = await startCurrant(data, source);
    });
    await stopwatch.command("restore", backup, "--data", scratchFolder());
  },
};
