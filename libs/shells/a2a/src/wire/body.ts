import { hasCode, quote, type Json, type ShellRequest } from 'tercet/shell';
import { A2aError } from '../errors.js';

/** JSON is taken under any content type, as `curl -d` and `fetch` label it wrongly unless told otherwise. */
export function bodyOf(request: ShellRequest): Json {
  try {
    return request.json();
  } catch (error) {
    const type = request.headers['content-type'];
    if (!hasCode(error, 'malformed_json') || !type || type.includes('json')) throw error;
    throw new A2aError('CONTENT_TYPE_NOT_SUPPORTED', `The body is ${quote(type)}. Send application/json.`);
  }
}
