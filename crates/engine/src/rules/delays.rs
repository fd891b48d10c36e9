//! Tells the user why nothing is appearing. Each of these notices is sent at most once in a step.

use baton_protocol::event::Notice;

use super::transition::Transition;

pub fn tell(t: &mut Transition, notice: Notice) {
    if !t.turn.work.delays_told.contains(&notice) {
        t.turn.work.delays_told.push(notice);
        t.emit(notice);
    }
}
