// The thread that owns the connection to the file, so that neither fsync nor a lock holds up the event loop.
import { parentPort, workerData, type MessagePort } from 'node:worker_threads';
import { Database, NOT_A_STORE } from './database.js';
import type { Opening, ToWriter } from './messages.js';
import { Scheduler } from './scheduler.js';
import { Tables } from './tables.js';

function serve(port: MessagePort, path: string): Opening {
  try {
    const database = new Database(path);
    const scheduler = new Scheduler(new Tables(database), (reports) => port.postMessage(reports));
    port.on('message', (message: ToWriter) => {
      if (message !== 'close') {
        scheduler.accept(message);
        return;
      }
      scheduler.close(() => {
        database.close();
        port.close();
      });
    });
    return null;
  } catch (error) {
    const { message } = error as Error;
    return message.includes('not a database') ? NOT_A_STORE : message;
  }
}

parentPort?.postMessage(serve(parentPort, workerData as string));
