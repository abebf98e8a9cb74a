plugin: finalizers
