//! Hands a plugin's shared state to its hooks.

/// Makes functions that take a clone of `self` first into hooks for a [`Registry`](crate::Registry).
pub trait Share: Clone + Send + Sync + 'static {
    /// A hook that is given one input.
    fn with<In, Out>(
        &self,
        run: impl Fn(Self, In) -> Out + Send + Sync + 'static,
    ) -> impl Fn(In) -> Out + Send + Sync + 'static {
        let shared = self.clone();
        move |input| run(shared.clone(), input)
    }

    /// A hook that is given nothing.
    fn alone<Out>(
        &self,
        run: impl Fn(Self) -> Out + Send + Sync + 'static,
    ) -> impl Fn() -> Out + Send + Sync + 'static {
        let shared = self.clone();
        move || run(shared.clone())
    }
}

impl<T: Clone + Send + Sync + 'static> Share for T {}
