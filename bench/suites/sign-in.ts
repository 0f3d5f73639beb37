import { comparison } from "../harness/comparison.ts";
import { getNode } from "../shop/workloads.ts";
import { currantShop } from "../targets/currant-shop.ts";
import { signedIn } from "../targets/currant-sign-in.ts";

const SIZE = 100_000;

export const signIn = comparison({
  name: "sign-in",
  about: "the same call with an OAuth access token and with an API key",
  targets: {
    token: async () => signedIn(await currantShop(SIZE)),
    key: () => currantShop(SIZE),
  },
  workloads: { get_node: getNode },
});
