import { BaseLlm, setLogger } from '@google/adk';

setLogger(null);

/** A scripted model for ADK, which has no client for OpenAI's API. It streams text word by word. */
export class AdkModel extends BaseLlm {
  /** @param reply Gives the part that answers the conversation's last one. */
  constructor(reply) {
    super({ model: 'scripted' });
    this.reply = reply;
  }

  async *generateContentAsync({ contents }, isStreamed) {
    const part = this.reply(contents.at(-1).parts.at(-1));
    for (const text of (isStreamed && part.text?.split(/(?= )/)) || [])
      yield { content: { role: 'model', parts: [{ text }] }, partial: true };
    yield { content: { role: 'model', parts: [part] } };
  }
}
