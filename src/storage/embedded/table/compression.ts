// Compressed data is a CRC-32 of the rest, a word with the decoded length and the codec, and the codec's frame.
import {
  brotliCompressSync,
  brotliDecompressSync,
  constants,
  crc32,
  zstdCompressSync,
  zstdDecompressSync,
} from 'node:zlib';

/** Brotli is slower, and a tenth smaller, because it gives each byte plane a Huffman code of its own. */
export type Codec = 'zstd' | 'brotli';

const FRAME_OFFSET = 8;
const IS_BROTLI = 2 ** 31;
const ZSTD_PARAMS = { [constants.ZSTD_c_compressionLevel]: 1 };
const BROTLI_PARAMS = { [constants.BROTLI_PARAM_QUALITY]: 5, [constants.BROTLI_PARAM_LGWIN]: 16 };

export function compress(bytes: Uint8Array, codec: Codec = 'zstd'): Buffer {
  const frame =
    codec === 'brotli'
      ? brotliCompressSync(bytes, { params: BROTLI_PARAMS })
      : zstdCompressSync(bytes, { params: ZSTD_PARAMS, pledgedSrcSize: bytes.length });
  const block = Buffer.allocUnsafe(FRAME_OFFSET + frame.length);
  block.writeUInt32LE(bytes.length + (codec === 'brotli' ? IS_BROTLI : 0), 4);
  frame.copy(block, FRAME_OFFSET);
  block.writeUInt32LE(crc32(block.subarray(4)), 0);
  return block;
}

export function decompress(block: Buffer): Buffer {
  if (block.length < FRAME_OFFSET || block.readUInt32LE(0) !== crc32(block.subarray(4))) {
    throw new Error('a block fails its checksum');
  }
  const decompressFrame = block.readUInt32LE(4) >= IS_BROTLI ? brotliDecompressSync : zstdDecompressSync;
  // With any option, Node would keep the output's memory until a full garbage collection.
  return decompressFrame(block.subarray(FRAME_OFFSET));
}
