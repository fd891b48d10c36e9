// Local workerd does not enforce an isolate's limit on memory, so the tests write one into the wasm itself.
const HEADER_BYTES = 8;
const MEMORY_SECTION = 5;
const PAGES_IN_A_MEGABYTE = 16;

/** Reads an unsigned LEB128 number. */
function numberAt(wasm: Buffer, start: number): { value: number; end: number } {
  for (let end = start, value = 0; ;) {
    const byte = wasm.readUInt8(end);
    value += (byte & 0x7f) * 128 ** (end++ - start);
    if (byte < 0x80) return { value, end };
  }
}

function encoded(number: number): number[] {
  return number < 0x80 ? [number] : [0x80 | (number % 128), ...encoded(Math.floor(number / 128))];
}

export function withMemoryLimit(wasm: Buffer, megabytes: number): Buffer<ArrayBuffer> {
  for (let start = HEADER_BYTES; ;) {
    const size = numberAt(wasm, start + 1);
    const end = size.end + size.value;
    if (wasm[start] === MEMORY_SECTION) {
      // The section has the number of memories, and for each a flag that says whether a maximum follows its minimum.
      const minimum = numberAt(wasm, size.end + 2).value;
      const limits = [1, 1, ...encoded(minimum), ...encoded(megabytes * PAGES_IN_A_MEGABYTE)];
      const section = Buffer.from([MEMORY_SECTION, limits.length, ...limits]);
      return Buffer.concat([wasm.subarray(0, start), section, wasm.subarray(end)]);
    }
    start = end;
  }
}
