import { getTableSize } from '../../evidence/hash.ts';

/**
 * Memory that passes between threads without a copy, and outlives a thread that crashes. It is reused, because no
 * thread's garbage collector counts it.
 */
export class SharedMemoryPool {
  readonly #free: SharedArrayBuffer[] = [];

  /** Its contents are arbitrary. */
  readonly allocate = (byteLength: number): Uint8Array => {
    const buffer = this.#free.pop();
    const isLargeEnough = buffer !== undefined && buffer.byteLength >= byteLength;
    return new Uint8Array(
      isLargeEnough ? buffer : new SharedArrayBuffer(getTableSize(byteLength)),
      0,
      byteLength,
    );
  };

  release({ buffer }: Uint8Array): void {
    this.#free.push(buffer as SharedArrayBuffer);
  }
}
