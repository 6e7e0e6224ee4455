//! Threadwright's plugin host: tiers, the gate, cards, the outbox and the store.
