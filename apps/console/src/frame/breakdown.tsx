import { Component, type ReactNode } from 'react';
import { Notice } from '../parts/notice.js';

/** Keeps the rest of the console in use when one page cannot draw what it was given. */
export class Breakdown extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    const { error } = this.state;
    return error ? (
      <Notice tone="bad">This page cannot be shown: {error.message}</Notice>
    ) : (
      this.props.children
    );
  }
}
