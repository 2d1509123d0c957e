// scripts/lint installs the tools, outside the source tree.
import { createRequire } from "node:module";

const require = createRequire(new URL("../../build/packages/page-tools/", import.meta.url));

export default [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { globals: require("globals").browser },
    rules: { "eqeqeq": "error", "max-len": ["error", 120], "no-var": "error", "prefer-const": "error" },
  },
];
