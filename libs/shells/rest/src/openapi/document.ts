import { CONTENT_SCHEMA, describeSecurity, Document, HANDLE_SCHEMA, viewToDescribe } from 'tercet/shell';
import { asDraft2020, nestSchema, perView } from 'tercet/shell';
import type { JsonSchema, Reply, ShellRequest, Site, ToolInfo, View } from 'tercet/shell';
import { jsonResponse, jsonContent, PROBLEM_RESPONSE, PROBLEM_SCHEMA, schemaRef } from './components.js';
import { TASK_PATHS, TASK_SCHEMA } from './tasks.js';

/* OpenAPI 3.1: https://spec.openapis.org/oas/v3.1.1 */

export function openApiEndpoint(site: Site): (request: ShellRequest) => Reply {
  const documentOf = perView((view) => new Document(describe(site, view)));
  return (request) => documentOf(viewToDescribe(site, request.gateway)).reply(request);
}

function describe(site: Site, view: View): object {
  // The task routes stand in for the task_* tools.
  const tools = view.tools.filter(({ builtin }) => !builtin);
  const { securitySchemes, security } = describeSecurity(site.security);
  return {
    openapi: '3.1.0',
    info: { title: site.name, description: site.description, version: site.version },
    servers: [{ url: site.publicUrl }],
    security,
    paths: {
      ...Object.fromEntries(tools.map((tool) => [`/api/tools/${tool.name}`, { post: operationOf(tool) }])),
      ...TASK_PATHS,
    },
    components: {
      securitySchemes,
      parameters: PARAMETERS,
      schemas: {
        ...Object.fromEntries(tools.flatMap(schemasOf)),
        ...{ Content: CONTENT_SCHEMA, Handle: HANDLE_SCHEMA, Task: TASK_SCHEMA, Problem: PROBLEM_SCHEMA },
      },
    },
  };
}

const header = (name: string, description: string) => ({
  name,
  in: 'header',
  description,
  schema: { type: 'string' },
});

const PARAMETERS = {
  IdempotencyKey: header('Idempotency-Key', 'A write that is sent again with the same key is not run again.'),
  Prefer: header('Prefer', '"wait=<seconds>" for the result, or "respond-async" for a task at once.'),
};

function schemasOf({ name, inputSchema, outputSchema }: ToolInfo): [string, JsonSchema][] {
  const component = (key: string, schema: JsonSchema): [string, JsonSchema] => [
    key,
    nestSchema(asDraft2020(schema), `/components/schemas/${key}`),
  ];
  return [
    component(`${name}.input`, inputSchema),
    ...(outputSchema ? [component(`${name}.output`, outputSchema)] : []),
  ];
}

function operationOf({ name, title, description, effect, outputSchema, examples }: ToolInfo): object {
  const named = examples?.map((value, index) => [`example${index + 1}`, { value }] as const);
  const input = { schema: schemaRef(`${name}.input`), examples: named && Object.fromEntries(named) };
  const result = outputSchema ? { anyOf: [schemaRef(`${name}.output`), schemaRef('Content')] } : {};
  return {
    operationId: name,
    summary: title,
    description,
    tags: ['tools'],
    'x-effect': effect,
    parameters: Object.keys(PARAMETERS).map((key) => ({ $ref: `#/components/parameters/${key}` })),
    requestBody: { required: true, content: { 'application/json': input } },
    responses: {
      200: jsonResponse('The result.', result),
      202: {
        description: 'The call goes on as a task.',
        headers: { Location: { description: "The task's URL.", schema: { type: 'string', format: 'uri' } } },
        content: jsonContent(schemaRef('Handle')),
      },
      default: PROBLEM_RESPONSE,
    },
  };
}
