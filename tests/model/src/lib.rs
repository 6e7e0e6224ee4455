//! A scripted model server that is as strict as the real providers.
