const HOW_TO_GET = {
  micromamba: "Install it from https://mamba.readthedocs.io",
  npm: "It comes with Node.js: https://nodejs.org",
  wrk: "Install it with `apt install wrk`, or build it from https://github.com/wg/wrk",
};

type Program = keyof typeof HOW_TO_GET;

/** Fails with advice if `program` is not on PATH. */
export async function requireProgram(program: Program): Promise<void> {
  try {
    await new Deno.Command(program, { args: ["--version"] }).output();
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
    throw new Error(`The benchmark needs ${program}, which is not on PATH. ${HOW_TO_GET[program]}`);
  }
}

/** Runs `program` to its end, and gives what it printed. */
export async function runProgram(program: Program, args: string[]): Promise<string> {
  await requireProgram(program);
  const { success, stdout, stderr } = await new Deno.Command(program, { args }).output();
  const [printed, complaint] = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes));
  if (!success) throw new Error(`${program} failed:\n${printed}${complaint}`);
  return printed;
}
