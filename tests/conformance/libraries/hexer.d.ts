export function toHex(text: string): string;
