import { z } from "zod";

export const modeSchema = z.enum(["sync", "skip", "overwrite"]).default("sync");

export type Mode = z.output<typeof modeSchema>;
