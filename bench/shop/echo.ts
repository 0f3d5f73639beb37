/** The tool that every target of the function suites serves, under one name or many. */
export const DESCRIPTION = "Repeats a message and gives its length.";

export function echo({ message }: { message: string }): { message: string; length: number } {
  return { message, length: message.length };
}

export function toolNames(count: number): string[] {
  return Array.from({ length: count }, (_, index) => index === 0 ? "echo" : `echo_${index}`);
}
