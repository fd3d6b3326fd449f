import javascript from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: ["page/schema.d.ts"] },
  javascript.configs.recommended,
  ...typescript.configs.recommendedTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      eqeqeq: "error",
      // tsc knows which names exist.
      "no-undef": "off",
      // The runner waits for its tests.
      "@typescript-eslint/no-floating-promises": [
        "error",
        { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: "test" }] },
      ],
    },
  },
];
