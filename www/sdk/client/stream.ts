// Turns a run that pushes text into something to loop over.

import type { Answer, TokenTrace } from "../types.ts";

export interface Piece {
  /** More of the answer: whole characters. Unless traced, it is never empty. */
  text: string;
  /** With `trace`: the tokens since the last piece. */
  tokens: TokenTrace[];
}

/** Leaving a loop over the pieces early cancels the run. */
export interface AnswerStream extends AsyncIterable<Piece> {
  /** Settles whether or not the pieces are read. Rejects if the run fails or is cancelled. */
  readonly answer: Promise<Answer>;
}

/** The run never waits for the reader, so a slow or absent one cannot block the model's queue. */
export function streamAnswer(
  run: (onPiece: (piece: Piece) => void, left: AbortSignal) => Promise<Answer>,
): AnswerStream {
  const leaving = new AbortController();
  let buffer!: ReadableStreamDefaultController<Piece>;
  const reader = new ReadableStream<Piece>({
    start(controller) {
      buffer = controller;
    },
  }).getReader();

  const answer = run((piece) => buffer.enqueue(piece), leaving.signal);
  answer.then(
    () => buffer.close(),
    (error) => buffer.error(error),
  );

  // Not every browser can loop over a ReadableStream itself.
  async function* pieces() {
    try {
      for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
    } finally {
      leaving.abort();
    }
  }
  return { answer, [Symbol.asyncIterator]: pieces };
}
