import { ui, type View } from "../view.ts";

const PATHS = {
  activity: "M3 12h4l3-7 4 14 3-7h4",
  alert: "M12 4 2.5 20h19zM12 10v4m0 3v.01",
  branch: "M7 3v13m0 0a2.5 2.5 0 1 0 .01 0M17 4a2.5 2.5 0 1 0 .01 0M17 9c0 4-6 3-10 6",
  check: "m5 13 4.5 4.5L19 7",
  close: "m6 6 12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  edit: "M4 20h4L19 9l-4-4L4 16zM13 7l4 4",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  folder: "M3 5h6l2 3h10v11H3z",
  info: "M12 3a9 9 0 1 0 .01 0M12 11v5m0-8v.01",
  key: "M8 11a4.5 4.5 0 1 0 .01 0M11.5 12.5 20 4m-3.5 3.5 3 3",
  leave: "M10 4H5v16h5m5-12 4 4-4 4m4-4H9",
  list: "M9 6h11M9 12h11M9 18h11M4 6v.01M4 12v.01M4 18v.01",
  play: "M7 5v14l12-7z",
  plug: "M9 3v5m6-5v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  plus: "M12 5v14M5 12h14",
  refresh: "M20 4v5h-5m4.5-.5A8 8 0 1 0 20 14",
  search: "M11 4a7 7 0 1 0 .01 0M16 16l5 5",
  server: "M4 4h16v6H4zM4 14h16v6H4zM8 7v.01M8 17v.01",
  shield: "M12 3 4.5 6v6c0 4 3 7.5 7.5 9 4.5-1.5 7.5-5 7.5-9V6z",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): View {
  return ui`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${
    PATHS[name]
  } /></svg>`;
}
