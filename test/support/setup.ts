import fc from "fast-check";

fc.configureGlobal({ seed: 20_26 });

// No test may reach AWS or the metadata address, whatever credentials its caller has.
for (const name of Object.keys(process.env)) {
  if (/^(AWS_|DROVER_(STATE|STACK|ENDPOINT)$)/.test(name)) delete process.env[name];
}
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
  AWS_CONFIG_FILE: "/dev/null",
  AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "test",
  AWS_REGION: "us-east-1",
  AWS_ENDPOINT_URL: "http://127.0.0.1:4566",
  CDK_DISABLE_CLI_TELEMETRY: "true",
  CDK_DISABLE_VERSION_CHECK: "true",
  // No test may talk to the machine's own Docker daemon either.
  DROVER_CONTAINER_ENGINE: "podman",
});
