import { render } from "preact";
import { proof } from "./api.ts";
import { Toasts } from "./components/toasts.ts";
import { followLinks } from "./router.ts";
import { Shell } from "./shell.ts";
import { redeemLink, SignIn } from "./sign-in.ts";
import { ui, type View } from "./view.ts";

function Console(): View {
  const session = proof.use();
  return ui`${session ? ui`<${Shell} key=${session} />` : ui`<${SignIn} />`}<${Toasts} />`;
}

followLinks();
addEventListener("hashchange", redeemLink);
await redeemLink();
render(ui`<${Console} />`, document.getElementById("console")!);
