import { z } from "zod";
import type { Access } from "../access/access.ts";
import type { Accounts } from "../access/accounts.ts";
import { USER_TYPE, userSchema, writtenUserSchema } from "../access/definitions.ts";
import { isActiveUser } from "../access/directory.ts";
import { hashPassword, passwordSchema } from "../access/passwords.ts";
import type { Principal } from "../access/principal.ts";
import type { Content } from "../content/content.ts";
import type { WriteOptions } from "../content/write-rules.ts";
import { pacer } from "../platform/pace.ts";
import { ACCESS_CONTROL, MAIN } from "../store/nodes/workspaces.ts";
import type { Node } from "../store/nodes/nodes.ts";

export const newUserSchema = z.strictObject({
  id: z.string().min(1),
  ...writtenUserSchema.shape,
  password: passwordSchema.optional(),
});

export const userViewSchema = userSchema.extend({
  id: z.string(),
  enabled: z.boolean().describe("False also for a user whose node is invalid."),
  provider_groups: z.array(z.string()).describe("From their last login through the provider."),
  has_password: z.boolean(),
});

type UserView = z.output<typeof userViewSchema>;

interface UserServices {
  access: Access;
  accounts: Accounts;
  content: Content;
}

async function buildUserView(
  { access, accounts }: UserServices,
  repo: string,
  node: Node,
): Promise<UserView> {
  const { providerGroups } = await (await access.directory(repo)).getMemberships(node);
  return {
    id: node.name,
    ...userSchema.parse(node.properties),
    enabled: isActiveUser(node),
    provider_groups: providerGroups,
    has_password: await accounts.hasPassword(repo, node.id),
  };
}

export async function listUsers(services: UserServices, repo: string): Promise<UserView[]> {
  const views: UserView[] = [];
  const pace = pacer();
  for (const node of await services.accounts.nodes(repo)) {
    views.push(await buildUserView(services, repo, node));
    await pace();
  }
  return views;
}

export async function addUser(
  services: UserServices,
  admin: Principal,
  repo: string,
  { id, password, ...properties }: z.output<typeof newUserSchema>,
  options?: WriteOptions,
): Promise<UserView> {
  // First, so that a refused or cancelled wait leaves no user without the password.
  const hash = password === undefined ? undefined : await hashPassword(password);
  const node = await services.content.edit(
    admin,
    { repo, branch: MAIN, workspace: ACCESS_CONTROL },
    (editor) => editor.create("/users", { name: id, node_type: USER_TYPE, properties }),
    options,
  );
  if (hash) await services.accounts.setPasswordHash(repo, node.name, hash);
  return buildUserView(services, repo, node);
}
