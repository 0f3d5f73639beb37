import type { IconName } from "./components/icons.ts";
import type { Route } from "./router.ts";
import type { View } from "./view.ts";

export interface Page {
  title: string;
  icon: IconName;
  load(): Promise<{ default(route: Route): View }>;
}

/** The pages by their place in the address, in the order of the menu. The first is home. */
export const PAGES: Record<string, Page> = {
  servers: { title: "Servers", icon: "server", load: () => import("./pages/servers.ts") },
  connections: { title: "Connections", icon: "plug", load: () => import("./pages/connections.ts") },
  content: { title: "Content", icon: "folder", load: () => import("./pages/content.ts") },
  branches: { title: "Branches", icon: "branch", load: () => import("./pages/branches.ts") },
  access: { title: "Access", icon: "shield", load: () => import("./pages/access.ts") },
  audit: { title: "Audit", icon: "list", load: () => import("./pages/audit.ts") },
  actors: { title: "Actors", icon: "activity", load: () => import("./actors/page.ts") },
};
