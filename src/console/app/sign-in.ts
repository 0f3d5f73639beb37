import { api, keepProof, path, proof, SESSION } from "./api.ts";
import { Field, Form } from "./components/forms.ts";
import { Notice } from "./components/status.ts";
import { route } from "./router.ts";
import { shared } from "./shared-state.ts";
import { ui, type View } from "./view.ts";

const linkFailure = shared("");

async function signIn(credential: { link: string } | { admin_token: string }): Promise<void> {
  keepProof((await api.post<{ proof: string }>(SESSION, credential)).proof);
  linkFailure.set("");
}

export async function signOut(): Promise<void> {
  await api.delete(SESSION);
  keepProof(null);
}

/** The link's token is in the fragment, which reaches no log and no link preview. */
export async function redeemLink(): Promise<void> {
  const link = new URLSearchParams(location.hash.slice(1)).get("link");
  if (!link) return;
  history.replaceState(null, "", location.pathname + location.search);
  await signIn({ link }).catch((error) => proof.get() || linkFailure.set(error.message));
}

export function SignIn(): View {
  const failure = linkFailure.use();
  document.title = "Sign in · Currant";
  return ui`
    <main class="sign-in card stack">
      <p class="brand"><img src="/console/-/logo.svg" alt="" />Currant</p>
      <h1>Sign in to the console</h1>
      ${failure && ui`<${Notice} tone="bad">${failure}<//>`}
      <${Form} submit="Sign in"
        onSubmit=${({ admin_token }: Record<string, string>) => signIn({ admin_token })}>
        <${Field} name="admin_token" label="Admin token" type="password" required autofocus
          hint="Printed at the first start, or set as CURRANT_ADMIN_TOKEN." />
      <//>
      <p class="or">or, as a user who is an admin</p>
      <${Form} submit="Continue to login" tone="plain"
        onSubmit=${({ repo }: Record<string, string>) =>
    location.assign(path`/console/-/login/${repo.trim()}`)}>
        <${Field} name="repo" label="Repository" required value=${route.get().repo || "default"} />
      <//>
    </main>`;
}
