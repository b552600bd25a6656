/** The stack is deployed to this imaginary account and Region. Stored ARNs hold both, so neither can change. */
export const ACCOUNT = "000000000000";
export const REGION = "us-east-1";

export function arnOf(service: string, resource: string): string {
  return `arn:aws:${service}:${service === "iam" ? "" : REGION}:${ACCOUNT}:${resource}`;
}
