// Usage: node tests/upstream/main.ts [PORT]
import { startDemo } from "../../cli/demo/provider.ts";

const { url } = await startDemo({ port: Number(process.argv[2] ?? 0) });
console.log(`OPENAI_BASE_URL=${url}`);
