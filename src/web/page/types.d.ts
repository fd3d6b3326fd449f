// `.ci/run page` generates schema.d.ts from docs/openapi.json, so the page is checked against the server's own types.
import type { components, paths } from "./schema.js";

type Json<T> = T extends { content: { "application/json": infer Body } } ? Body : never;
type Posted = { [Path in keyof paths as Path extends `/v1/${infer Name}` ? Name : never]: paths[Path]["post"] };

declare global {
  /** One of the API's types, by name. */
  type Api<Name extends keyof components["schemas"]> = components["schemas"][Name];
  type Operation = Exclude<keyof Posted, "events">;
  type RequestOf<Name extends Operation> = Json<Posted[Name]["requestBody"]>;
  type ReplyOf<Name extends Operation> = Json<Posted[Name]["responses"][200]>;

  interface Project extends Partial<Api<"StatusView">> {
    name: string;
    path: string;
    state: "running" | "stopped" | "missing";
    problems?: number;
    error?: string;
  }

  /** An element as it should be. */
  interface Tag {
    selector: string;
    props: Props;
    children: Child[];
  }
  type Child = Tag | string | number | false | null | undefined | Child[];

  /** Attributes, and listeners under names that start with `on`. */
  interface Props {
    key?: string | number;
    style?: Record<string, string | number>;
    /** Called once, when the element is in the document. */
    mounted?: (element: Element) => void;
    [name: string]: unknown;
  }

  /** What follows the `?` in the page's address. All of the page's state is there, so Back and reload work. */
  type Params = Record<string, string | undefined>;
}
