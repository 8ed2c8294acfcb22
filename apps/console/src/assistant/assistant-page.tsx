import { useEffect, useRef, type KeyboardEvent, type SubmitEvent } from 'react';
import type { ConsoleAnswers } from '#admin';
import type { Json, Part } from '#core';
import { asObject } from '../catalog/form/field-type.js';
import { OwnTask } from '../catalog/own-task.js';
import { EmptyState } from '../components/async-content.js';
import { PageHeader } from '../components/containers.js';
import { FileList, type ListedFile } from '../components/file-list.js';
import { Notice } from '../components/status.js';
import { useAction } from '../data/hooks.js';
import { useKeptState } from '../data/kept-state.js';
import { newKey, request } from '../data/request.js';

interface Chat {
  readonly conversationId: string;
  readonly turns: readonly { readonly message: string; readonly taskId: string }[];
  readonly draft: string;
  /** The draft's idempotency key, so that it can be sent again after a lost answer. */
  readonly key: string;
}

const newChat = (): Chat => ({ conversationId: newKey(), turns: [], draft: '', key: newKey() });

export function AssistantPage() {
  const [chat, setChat, latest] = useKeptState('chat', newChat());
  const { run, isBusy, error } = useAction();
  const form = useRef<HTMLFormElement>(null);
  const log = useRef<HTMLDivElement>(null);
  // The end of a growing answer stays in view, unless the person has turned to something else.
  useEffect(() => {
    const observer = new ResizeObserver(() => {
      if (form.current?.contains(document.activeElement)) form.current.scrollIntoView({ block: 'nearest' });
    });
    if (log.current) observer.observe(log.current);
    return () => observer.disconnect();
  }, []);

  async function send() {
    const { conversationId, draft: message, key } = chat;
    const body = { message, conversationId, key };
    const { taskId } = await request<ConsoleAnswers['asked']>('api/console/assistant', {
      body,
      effect: 'idempotent',
    });
    const now = latest();
    if (now.conversationId !== conversationId) return;
    const turns = [...now.turns.filter((turn) => turn.taskId !== taskId), { message, taskId }];
    setChat({ ...now, turns, ...(now.key === key && { draft: '', key: newKey() }) });
  }

  function submit(event: SubmitEvent) {
    event.preventDefault();
    if (chat.draft.trim()) run(send);
  }

  function sendOnEnter(event: KeyboardEvent) {
    // An input method, as for Chinese, takes Enter to choose a word.
    if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    form.current?.requestSubmit();
  }

  return (
    <>
      <PageHeader title="Assistant" description="It calls your own tools, as you. Their effects are real.">
        {chat.turns.length > 0 && <button onClick={() => setChat(newChat())}>New conversation</button>}
      </PageHeader>
      <div className="chat stack">
        <div ref={log} className="stack" role="log" aria-label="Conversation">
          {chat.turns.map(({ message, taskId }) => (
            <div key={taskId} className="stack">
              <p className="said prose" dir="auto">
                {message}
              </p>
              <div className="card padded stack">
                <OwnTask id={taskId}>{(result) => <Answer result={result} />}</OwnTask>
              </div>
            </div>
          ))}
        </div>
        {chat.turns.length === 0 && (
          <EmptyState icon="assistant" title="Ask in plain language">
            Try “What can you do for me?”
          </EmptyState>
        )}
        {error && <Notice tone="bad">{error}</Notice>}
        <form ref={form} className="composer answer" onSubmit={submit}>
          <textarea
            className="growing"
            aria-label="Message"
            placeholder="Message"
            rows={1}
            dir="auto"
            value={chat.draft}
            onChange={({ target }) => setChat({ ...chat, draft: target.value, key: newKey() })}
            onKeyDown={sendOnEnter}
          />
          <button className="primary" aria-busy={isBusy}>
            Send
          </button>
        </form>
      </div>
    </>
  );
}

/** A model's words stay text: none becomes a link or an image. An answer with files has them under `content`. */
function Answer({ result }: { result: Json }) {
  const { content = [], value = result } = asObject(result);
  const { answer } = asObject(value);
  const files = (content as Part[]).flatMap(filesIn);
  return (
    <>
      <p className="prose" dir="auto">
        {typeof answer === 'string' ? answer : JSON.stringify(value)}
      </p>
      {files.length > 0 && (
        <div className="card">
          <FileList files={files} />
        </div>
      )}
    </>
  );
}

function filesIn(part: Part): ListedFile[] {
  if ('text' in part) return [];
  const file = { name: 'name' in part ? part.name : undefined, media_type: part.mediaType };
  if (part.type === 'link') return [{ ...file, size: part.size, url: part.fileId && part.uri }];
  const size = Math.floor((part.data.replace(/=+$/, '').length * 3) / 4);
  // Not its own media type, so that no browser runs it as a page.
  return [{ ...file, size, url: `data:application/octet-stream;base64,${part.data}` }];
}
