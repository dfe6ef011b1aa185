;; Appended to every app, so that the host can read and write the guest's state.
(module
  (import "guest" "memory" (memory 0))
  (; global imports ;)
  (global $borrowed (mut i64) (i64.const 0))
  (global $target (mut i32) (i32.const 0))

  ;; The whole memory as a list. A list is returned through memory, so this borrows the first
  ;; eight bytes until `after-view`.
  (func (export "view") (result i32)
    (global.set $borrowed (i64.load (i32.const 0)))
    (i32.store (i32.const 0) (i32.const 0))
    (i32.store (i32.const 4) (i32.shl (memory.size) (i32.const 16)))
    (i32.const 0))
  (func (export "after-view") (param i32)
    (i64.store (i32.const 0) (global.get $borrowed)))

  (func (export "grow") (param $pages i32)
    (drop (memory.grow (local.get $pages))))

  ;; Passing a list to `write` copies it to wherever `realloc` says, which is where `seek` said.
  (func (export "seek") (param $offset i32)
    (global.set $target (local.get $offset)))
  (func (export "realloc") (param i32 i32 i32 i32) (result i32)
    (global.get $target))
  (func (export "write") (param i32 i32))

  ;; Whether the memory and these globals are all of the guest's state.
  (func (export "is-whole") (result i32)
    (i32.const (; is whole ;)))

  (func (export "global-count") (result i32)
    (i32.const (; global count ;)))
  (func (export "get-global") (param $index i32) (result i64)
    (; global getters ;)
    (unreachable))
  (func (export "set-global") (param $index i32) (param $bits i64)
    (; global setters ;)))
