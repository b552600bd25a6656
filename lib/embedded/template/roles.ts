import { z } from "zod";
import { Resolver, resourcesOf, type Template } from "./intrinsics.js";

const patterns = (flags: string): z.ZodType<RegExp> =>
  z.union([z.string(), z.array(z.string())]).transform((value) => {
    const sources = [value].flat().map((pattern) =>
      pattern
        .replace(/[.+^${}()|[\]\\]/g, "\\$&")
        .replaceAll("*", ".*")
        .replaceAll("?", "."),
    );
    return new RegExp(`^(?:${sources.join("|")})$`, flags);
  });

const statementSchema = z.object({
  Effect: z.enum(["Allow", "Deny"]),
  Action: patterns("i"),
  Resource: patterns(""),
});
const PolicyDocument = z.object({ Statement: z.array(statementSchema) });
const policySchema = z.object({ PolicyDocument, Roles: z.array(z.string()).default([]) });
const roleSchema = z.object({
  Policies: z.array(z.object({ PolicyDocument })).default([]),
  ManagedPolicyArns: z.array(z.string()).default([]),
});

export interface Role {
  arn: string;
  statements: z.infer<typeof statementSchema>[];
}

/** Decides by action and resource. A statement's Condition is not read. */
export function allows({ statements }: Role, action: string, resource: string): boolean {
  const matching = statements.filter(
    ({ Action, Resource }) => Action.test(action) && Resource.test(resource),
  );
  return matching.length > 0 && matching.every(({ Effect }) => Effect === "Allow");
}

/** Returns a function that finds a role by its ARN. A role that the template does not define may do nothing. */
export function readRoles(template: Template): (arn: string) => Role {
  const resolver = new Resolver(template);
  const policies = ["AWS::IAM::Policy", "AWS::IAM::ManagedPolicy"].flatMap((type) =>
    resourcesOf(template, type, policySchema),
  );
  const roles = resourcesOf(template, "AWS::IAM::Role", roleSchema).map(
    ({ id, Policies, ManagedPolicyArns }) => {
      const attached = policies.filter(
        (policy) =>
          policy.Roles.includes(resolver.name(id)) || ManagedPolicyArns.includes(resolver.name(policy.id)),
      );
      const statements = [...Policies, ...attached].flatMap((policy) => policy.PolicyDocument.Statement);
      return { arn: resolver.arn(id), statements };
    },
  );
  return (arn) => roles.find((role) => role.arn === arn) ?? { arn, statements: [] };
}
