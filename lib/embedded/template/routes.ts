import { z } from "zod";
import { resourcesOf, type Template } from "./intrinsics.js";

export interface Route {
  method: string;
  /** The path is written as API Gateway writes it, such as `/jobs/{proxy+}`. */
  resource: string;
  pattern: RegExp;
  functionArn: string;
}

const pathSchema = z.object({ ParentId: z.string(), PathPart: z.string() });
const methodSchema = z.object({
  HttpMethod: z.string(),
  ResourceId: z.string(),
  Integration: z.object({ Type: z.literal("AWS_PROXY"), Uri: z.string() }),
});

/** Returns the REST API's routes, the most specific first. */
export function readRoutes(template: Template): Route[] {
  const paths = resourcesOf(template, "AWS::ApiGateway::Resource", pathSchema);
  const partsOf = (id: string): string[] => {
    const path = paths.find((candidate) => candidate.id === id);
    return path ? [...partsOf(path.ParentId), path.PathPart] : [];
  };
  return resourcesOf(template, "AWS::ApiGateway::Method", methodSchema)
    .map(({ HttpMethod, ResourceId, Integration }) => ({
      method: HttpMethod,
      resource: `/${partsOf(ResourceId).join("/")}`,
      pattern: new RegExp(`^/${partsOf(ResourceId).map(patternOf).join("/")}$`),
      functionArn: Integration.Uri.replace(/^.*\/functions\/|\/invocations$/g, ""),
    }))
    .sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
}

function patternOf(part: string): string {
  const [, name, greedy] = /^\{(\w+)(\+?)\}$/.exec(part) ?? [];
  return name ? `(?<${name}>${greedy ? "." : "[^/]"}+)` : part.replaceAll(".", "\\.");
}

/** Sorts a literal before a parameter, a parameter before a greedy one, and a named method before ANY. */
function rank({ resource, method }: Route): string {
  return `${resource.replace(/\{\w+\+\}/, "~")} ${method === "ANY" ? "~" : method}`;
}
